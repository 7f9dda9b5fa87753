"""`nxcc batch --slurm`, against a real Slurm that these tests start and stop."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import slurm_cluster
from batch_helpers import (FLAGS, REJECTION, find_processes_in, get_column, install_mock_compiler,
                           list_added_files, read_calls, run_batch, write_entry, write_model)
from process_helpers import wait_until, write_script

NOTE_TASK = 'echo "$SLURM_ARRAY_JOB_ID"_$SLURM_ARRAY_TASK_ID >"$top/t"; mv "$top/t" "$top/task"'


@pytest.fixture(scope="module")
def cluster():
    if not slurm_cluster.is_installed():
        pytest.skip("Slurm is not installed: `scripts/install-deps ci` has it")
    with slurm_cluster.start_cluster() as variables:
        yield variables


@pytest.fixture(autouse=True)
def on_cluster(nxcc, cluster):
    install_mock_compiler(nxcc)
    nxcc.env = {k: v for k, v in nxcc.env.items() if not k.startswith(("SLURM", "SBATCH"))}
    nxcc.env.update(cluster)


def run_slurm_command(nxcc, *argv):
    return nxcc(*argv[1:], program=argv[0]).stdout.split()


def start_batch(nxcc, *arguments, path=""):
    env = {**nxcc.env, "PATH": path + nxcc.env["PATH"]}
    return subprocess.Popen([nxcc.path, "batch", "--json", *arguments], cwd=nxcc.directory,
                            env=env, stdout=subprocess.PIPE, start_new_session=True)


def test_names_are_escaped_and_results_match_a_local_batch(nxcc):
    names = ["a space", "it's \"so\"", "$(touch made)`touch made`$HOME", "a\r\n#SBATCH -H", "%j*"]
    models = [write_model(nxcc, f"g{i}", path=f"{name}.hlo") for i, name in enumerate(names)]
    models += [write_model(nxcc, "refused", REJECTION),
               write_model(nxcc, "flaky", "! once || kill -9 $$"),
               "absent.hlo"]
    arguments = [*models, "--output-dir=o %j 'ut", "--slurm=--comment 'two words' --mem=200M"]
    flags = [*FLAGS, "--future=$(touch made) 'x"]
    results = run_batch(nxcc, *arguments, flags=flags, status=70)
    assert get_column(results, "status") == ["compiled"] * 5 + ["failed", "compiled", "failed"]
    assert get_column(results, "tries") == [1] * 6 + [2, 0] and "EVRF001" in results[5]["signature"]
    for i, result in enumerate(results[:5]):
        assert (nxcc.directory / result["output"]).read_text() == f"neff of g{i}\n"
    assert flags[-1] in (nxcc.directory / results[0]["directory"] / "arguments").read_text()
    assert not list(nxcc.directory.rglob("made")) and not list(nxcc.directory.rglob(".nxcc*"))
    assert get_column(run_batch(nxcc, *models[:5], arguments[-2], flags=flags),
                      "status") == ["skipped"] * 5


def test_out_of_memory_task_is_resubmitted_with_more_memory(nxcc):
    action = 'echo $SLURM_MEM_PER_NODE >>"$top/$name.mib"; holds %d %d'
    models = [write_model(nxcc, "fits", action % (130, 1)),
              write_model(nxcc, "huge", action % (500, 600))]
    results = run_batch(nxcc, *models, "--slurm=--mem=160", "--memory-budget=400M", "--retries=0",
                        status=70)
    assert get_column(results, "cause") == [None, "budget"]
    assert (nxcc.directory / "fits.mib").read_text().split() == ["160", "320"]
    assert (nxcc.directory / "huge.mib").read_text().split() == ["160", "320", "400"]


def test_task_oom_killed_by_slurm_is_resubmitted_with_more_memory(nxcc):
    """Slurm counts a page that four processes share four times, and nxcc counts it once."""
    forks = "import os, time; b = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(600)"
    path = write_entry(nxcc, "a",
                       f'[ $SLURM_MEM_PER_NODE = 480 ] || {sys.executable} -S -c "{forks}"')
    [result] = run_batch(nxcc, "--neuron-cache", "root", "--slurm=--mem=240", "--retries=0",
                         flags=[])
    assert result["tries"] == 2 and list_added_files(path) == {"model.neff", "model.done"}


def test_cancelled_task_is_a_failure_whether_it_ran_or_waited(nxcc):
    models = [write_model(nxcc, "runs", f"{NOTE_TASK}; sleep 600", size=900),
              write_model(nxcc, "waits", size=500), write_model(nxcc, "spared")]
    with start_batch(nxcc, *models, "--output-dir=out", "--slurm", "-j1", *FLAGS) as process:
        wait_until((nxcc.directory / "task").exists)
        task = (nxcc.directory / "task").read_text().strip()
        run_slurm_command(nxcc, "scancel", task.replace("_0", "_1"))
        run_slurm_command(nxcc, "scancel", task)
        results = json.load(process.stdout)["results"]
    assert get_column(results, "cause") == ["cancelled", "cancelled", None]
    assert process.returncode == 70 and read_calls(nxcc) == ["runs", "spared"]


def test_lost_task_is_a_failure_and_leaves_no_lock(nxcc):
    lost, valid = write_entry(nxcc, "lost",
                              f'echo >"$output"; {NOTE_TASK}; sleep 600'), write_entry(nxcc, "ok")
    with start_batch(nxcc, "--neuron-cache=root", "-oout", "--slurm", "--retries=0") as process:
        wait_until((nxcc.directory / "task").exists)
        task = (nxcc.directory / "task").read_text().strip()
        listing = run_slurm_command(nxcc, "scontrol", "listpids",
                                    *run_slurm_command(nxcc, "squeue", "-hj", task, "-o%A"))
        nxcc_value = set(map(int, listing[5::5])) & set(find_processes_in(nxcc.directory))
        for number in (signal.SIGSTOP, signal.SIGKILL):
            subprocess.run(["kill", f"-{number.name}", *map(str, nxcc_value)], capture_output=True)
        results = json.load(process.stdout)["results"]
    assert get_column(results, "status") == ["failed",
                                             "compiled"] and "lost" in results[0]["signature"]
    assert (list_added_files(lost), list_added_files(valid)) == (set(),
                                                                 {"model.neff", "model.done"})
    assert not list(nxcc.directory.glob("out/*/*.neff*"))


def test_sigint_cancels_its_jobs_and_no_other(nxcc):
    [other] = run_slurm_command(nxcc, "sbatch", "--parsable", "--hold", "--job-name=nxcc-batch",
                                "--wrap=true")
    paths = [write_entry(nxcc, f"g{i}", "sleep 600") for i in range(3)]
    with start_batch(nxcc, "--neuron-cache=root", "--slurm", "-j2") as process:
        wait_until(lambda: len(read_calls(nxcc)) == 2)
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    wait_until(lambda: run_slurm_command(nxcc, "squeue", "-h", "-o", "%F") == [other])
    run_slurm_command(nxcc, "scancel", other)
    wait_until(lambda: not any(map(list_added_files, paths)))
    assert len(read_calls(nxcc)) == 2 and not list(nxcc.directory.rglob(".nxcc*"))


def test_sigint_does_not_wait_for_squeue(nxcc):
    write_script(nxcc.directory / "bin" / "squeue", "touch asked; sleep 600")
    arguments = [write_model(nxcc, "a", "sleep 600"), "--output-dir=out", "--slurm", *FLAGS]
    with start_batch(nxcc, *arguments, path=f"{nxcc.directory}/bin:") as process:
        wait_until((nxcc.directory / "asked").exists)
        os.killpg(process.pid, signal.SIGINT)
    wait_until(lambda: not run_slurm_command(nxcc, "squeue", "-h"))


def test_after_sigkill_the_running_task_is_recorded_and_no_other_compiles(nxcc):
    models = [write_model(nxcc, "runs", "awaits go", size=99), write_model(nxcc, "waits")]
    with start_batch(nxcc, *models, "--output-dir=out", "--slurm", "-j1", *FLAGS) as process:
        wait_until(lambda: read_calls(nxcc))
        process.kill()
    wait_until(lambda: not list(nxcc.directory.glob("out/.nxcc*")))
    (nxcc.directory / "go").touch()
    wait_until(lambda: not run_slurm_command(nxcc, "squeue", "-h"))
    assert get_column(run_batch(nxcc, *models), "status") == ["skipped", "compiled"]


@pytest.mark.parametrize("flags, status, message", [
    ("--partition=absent", 70, "invalid partition"), ("--mem=9T", 70, "sbatch failed"),
    ("--array=1", 2, "--array=1 cannot"), ("--comment='a", 2, "quote"), ("--mem=lots", 2, "lots"),
])
def test_invalid_flags_for_sbatch_fail_before_anything_starts(nxcc, flags, status, message):
    arguments = ["batch", write_model(nxcc, "a"), "--output-dir=out", f"--slurm={flags}", *FLAGS]
    assert message in nxcc(*arguments, status=status).stderr and not read_calls(nxcc)


def test_cluster_listens_only_on_loopback(nxcc, cluster):
    io_specs = re.findall(r"Port=(\d+)", Path(cluster["SLURM_CONF"]).read_text())
    rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and str(int(row[1][9:], 16)) in io_specs]
    assert [address[:8] for address in listening] == ["0100007F"] * 3


def test_missing_slurm_is_reported(nxcc):
    arguments = ["batch", write_model(nxcc, "a"), "--output-dir=out", "--slurm", *FLAGS]
    assert "not on PATH" in nxcc(*arguments, env={"PATH": "/absent"}, status=70).stderr


def test_keyed_variables_reach_a_task_that_inherits_no_environment(nxcc):
    path = write_model(nxcc, "a", 'echo "$NEURON_PAGE_SIZE" >"$top/page_size"')
    env = {"NEURON_PAGE_SIZE": "10 '24", "SBATCH_EXPORT": "NONE"}
    assert run_batch(nxcc, path, "--slurm=--mem=200M", env=env)[0]["status"] == "compiled"
    assert (nxcc.directory / "page_size").read_text() == "10 '24\n"
    assert run_batch(nxcc, path, env=env)[0]["status"] == "skipped"


def test_cpus_are_requested_in_proportion_only_if_memory_is_not_scheduled(nxcc):
    # mkdir fails if another task is running on the node.
    action = ('mkdir "$top/$SLURMD_NODENAME" || exit 1; sleep 0.3; rmdir "$top/$SLURMD_NODENAME"; '
              'echo "$SLURM_CPUS_ON_NODE" >>"$top/cpu_counts"')
    models = [write_model(nxcc, f"g{i}", action) for i in range(4)]
    run_batch(nxcc, models[0], "--slurm=--mem=900M")
    with slurm_cluster.start_cluster("CR_CPU") as variables:
        run_batch(nxcc, *models[1:], "--slurm=--mem=900M", "--retries=0", env=variables)
        run_batch(nxcc, models[0], "--slurm=--mem=300M", "--output-dir=half", env=variables)
    assert (nxcc.directory / "cpu_counts").read_text().split() == ["1", "4", "4", "4", "2"]


@pytest.mark.parametrize("is_accepted, message", [
    (True, "Socket timed out on send/recv operation"),
    (False, "Unable to contact slurm controller (connect failure)"),
    (False, "Unspecified error"),
])
def test_transient_sbatch_error_creates_one_job_of_full_size(nxcc, is_accepted, message):
    submit = f'{shutil.which("sbatch")} "$@" | tee -a job_ids'
    write_script(nxcc.directory / "bin" / "sbatch", f"""
        if ! mkdir sbatch_failed 2>/dev/null; then {submit}; exit; fi
        {submit + " >/dev/null" if is_accepted else ""}
        echo 'sbatch: error: Batch job submission failed: {message}' >&2; exit 1""")
    if is_accepted:  # While squeue fails, the job's existence is unknown.
        write_script(nxcc.directory / "bin" / "squeue", f"""
            ! mkdir squeue_failed 2>/dev/null && exec {shutil.which("squeue")} "$@\"""")
    models = [write_model(nxcc, name) for name in "ab"]
    results = run_batch(nxcc, *models, "--slurm",
                        env={"PATH": f"{nxcc.directory}/bin:{nxcc.env['PATH']}"})
    assert get_column(results, "status") == ["compiled"] * 2
    assert sorted(read_calls(nxcc)) == ["a", "b"]
    assert len((nxcc.directory / "job_ids").read_text().split()) == 1


def test_cache_hit_in_a_task_is_reported(nxcc):
    model = write_model(nxcc, "a")
    nxcc.env.update(NXCC_CACHE="cache", NXCC_COMPILER_CHECK="content")
    assert get_column(run_batch(nxcc, model), "cached") == [False]
    assert get_column(run_batch(nxcc, model, "--slurm", "--output-dir=again"), "cached") == [True]
