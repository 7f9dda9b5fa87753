"""A deep residual network as HLO text, for the tests and the benchmark of `shrink`."""

WIDE, NARROW = "f32[128,1024]", "f32[128,256]"


def format_layer(n: int, x: str) -> list[str]:
    lines = [
        f"w.{n} = f32[256,1024] parameter({2 * n + 1})",
        f"v.{n} = f32[1024,256] parameter({2 * n + 2})",
        f"zero.{n} = f32[] constant(0)",
        f"square.{n} = {NARROW} multiply({x}, {x})",
        f"sum.{n} = f32[128] reduce(square.{n}, zero.{n}), dimensions={{1}}, to_apply=plus",
        f"scale.{n} = f32[128] rsqrt(sum.{n})",
        f"spread.{n} = {NARROW} broadcast(scale.{n}), dimensions={{0}}",
        f"normal.{n} = {NARROW} multiply({x}, spread.{n})",
        f"up.{n} = {WIDE} dot(normal.{n}, w.{n}), lhs_contracting_dims={{1}}, "
        "rhs_contracting_dims={0}",
        f"gate.{n} = {WIDE} logistic(up.{n})",
        f"active.{n} = {WIDE} multiply(up.{n}, gate.{n})",
        f"down.{n} = {NARROW} dot(active.{n}, v.{n}), lhs_contracting_dims={{1}}, "
        "rhs_contracting_dims={0}",
        f"heads.{n} = f32[128,4,64] reshape(down.{n})",
        f"turned.{n} = f32[128,64,4] transpose(heads.{n}), dimensions={{0,2,1}}",
        f"mixed.{n} = {NARROW} reshape(turned.{n})",
        f"out.{n} = {NARROW} add({x}, mixed.{n})",
    ]
    return [f'{line}, metadata={{op_name="secret_net/layer{n}" source_file="/home/me/secret.py" '
            f"source_line={100 * n + k + 1}}}" for k, line in enumerate(lines)]


def format_deep_graph(layers: int) -> str:
    """Every tenth layer's activation is an output too."""
    lines = [f"x = {NARROW} parameter(0)"]
    for n in range(layers):
        lines += format_layer(n, f"out.{n - 1}" if n else "x")
    taps = [f"active.{n}" for n in range(0, layers, 10)]
    lines.append(f"ROOT results = ({', '.join([NARROW] + [WIDE] * len(taps))}) "
                 f"tuple({', '.join([f'out.{layers - 1}'] + taps)})")
    return ("HloModule secret_net\nplus {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n"
            " ROOT c = f32[] add(a, b)\n}\nENTRY main {\n " + "\n ".join(lines) + "\n}\n")
