"""What `sweep` and `whole` share: building the drivers, starting jobs, and telling how far apart the cores are."""
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
WORK = TARGET / "benches"
ENV = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
MPI_LAUNCHERS = {"openmpi": ["mpirun.openmpi", "--oversubscribe"], "mpich": ["mpirun.mpich", "-bind-to", "core"]}


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, env=ENV, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def build_c(name: str, compiler: str, source: str, *flags: str) -> str:
    WORK.mkdir(parents=True, exist_ok=True)
    output_of([compiler, "-O2", str(HERE / source), "-o", str(WORK / name), *flags])
    return str(WORK / name)


def build_rust(name: str, with_mpi: bool) -> str:
    """One of this package's examples, for the MPI of $MPICC if any."""
    cargo, features = (str(ROOT / "scripts/cargo-mpi"), ["--features=lpf/mpi"]) if with_mpi else ("cargo", [])
    manifest = f"--manifest-path={HERE}/Cargo.toml"
    output_of([cargo, "build", "--release", manifest, f"--example={name}", *features])
    return str(TARGET / "release/examples" / name)


def lpfrun(prefix: str, engine: str, processes: int) -> list[str]:
    """`hybrid` gets two OS processes, since in one it is `pthread`."""
    spread = ["-process-per", "2"] if engine == "hybrid" and processes > 1 else []
    return [f"{prefix}/bin/lpfrun", "-engine", engine, "-n", str(processes), *spread]


class Cores:
    """A virtual machine's cores can be four times as far apart from one minute to the next."""

    def __init__(self) -> None:
        self.floor = build_c("floor", "cc", "floor.c")

    def distance(self) -> float:
        return float(output_of([self.floor, "sync"]).split()[1])

    def in_turn(self, commands: list[list[str]]) -> tuple[float, list[str]]:
        """Runs the commands until the cores have stayed put throughout, and returns the distance and the outputs."""
        for _ in range(5):
            distances, outputs = [self.distance()], []
            for command in commands:
                outputs.append(output_of(command))
                distances.append(self.distance())
            if max(distances) < 1.5 * min(distances):
                return distances[0], outputs
        print("the cores kept moving, so the next line may compare near with far", file=sys.stderr)
        return distances[0], outputs
