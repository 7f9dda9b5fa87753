"""A private Slurm cluster of two nodes on this machine, which listens only on loopback."""
import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from process_helpers import wait_until

PATH = os.environ["PATH"] + ":/usr/sbin"
NODE_MIB = 1000
# The daemons bind to the address of the hostname, so gethostname() is overridden.
NAME_IS_LOCALHOST = """#include <stdio.h>
int gethostname(char *name, size_t size) { return snprintf(name, size, "localhost") < 0; }
"""
CONFIGURATION = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={top}/socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/%n
SlurmctldPidFile={top}/controller.pid
SlurmdPidFile={top}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters={consumable_resources}
SchedulerParameters=batch_sched_delay=0,sched_min_interval=100000,sched_interval=1
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
MaxArraySize=6
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 RealMemory={mib}
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4 RealMemory={mib}
PartitionName=main Nodes=ALL Default=YES
"""


def is_installed():
    return all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "munged"))


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


@contextlib.contextmanager
def start_cluster(consumable_resources="CR_CPU_Memory"):
    """Starts the cluster, and yields the environment variables for Slurm's commands."""
    with contextlib.ExitStack() as stack:
        # munged requires a short socket path in a world-accessible directory.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        root.chmod(0o755)
        variables = {"SLURM_CONF": str(root / "slurm.conf")}
        env = {"PATH": PATH, **variables}
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", root / "name.so"], check=True,
                       input=NAME_IS_LOCALHOST, text=True)
        daemons_env = {**env, "LD_PRELOAD": str(root / "name.so")}

        def start_daemon(*argv):
            with open(root / "daemons.log", "a") as log:
                process = subprocess.Popen(argv, cwd=root, env=daemons_env, stdout=log, stderr=log,
                                           stdin=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        def run_query(*argv):
            return subprocess.run(argv, env=env, capture_output=True, text=True).stdout.split()

        def cancel_remaining_jobs():
            if jobs := run_query("squeue", "-h", "-o", "%F"):
                run_query("scancel", *jobs)
            wait_until(lambda: not run_query("squeue", "-h"))

        for name in ("state", "n1", "n2"):
            (root / name).mkdir()
        (root / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (root / "slurm.conf").write_text(CONFIGURATION.format(
            ports=find_free_ports(3), user=getpass.getuser(), top=root, mib=NODE_MIB,
            consumable_resources=consumable_resources))
        subprocess.run(["mungekey", "-c", "-k", root / "key"], env=env, check=True)
        start_daemon("munged", "-F", f"--socket={root}/socket", f"--key-file={root}/key",
                     f"--pid-file={root}/munge.pid", f"--seed-file={root}/seed")
        wait_until((root / "socket").exists)
        start_daemon("slurmctld", "-D")
        wait_until(lambda: "UP" in run_query("scontrol", "ping"))
        for node in ("n1", "n2"):
            start_daemon("slurmd", "-D", "-N", node)
        wait_until(lambda: run_query("sinfo", "-h", "-t", "idle", "-o", "%D") == ["2"])
        stack.callback(cancel_remaining_jobs)
        yield variables
