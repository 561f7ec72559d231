"""`make fuzz`. libFuzzer ends the process that it runs in, so each target gets its own."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["webhook"]):
    from tests.fuzz.targets import TARGETS


def fuzz(name: str, seconds: int, corpus: Path) -> None:
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / str(number)).write_text(seed)
    limits = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=20", "-rss_limit_mb=1024"]
    findings = f"-artifact_prefix={tempfile.gettempdir()}/fieldkeeper-{name}-"
    atheris.Setup(
        [name, *limits, findings, "-verbosity=0", "-print_final_stats=1", str(corpus)], TARGETS[name].run
    )
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description="Fuzz the parsers.")
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--seconds", type=int, default=40, help="for each target")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        fuzz(options.target[0], options.seconds, options.corpus)
    failed = []
    for name in options.target or TARGETS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as corpus:
            arguments = [f"--target={name}", f"--seconds={options.seconds}", f"--corpus={corpus}"]
            if subprocess.run([sys.executable, "-m", "tests.fuzz", *arguments], check=False).returncode:
                failed.append(name)
    print(f"Failed: {', '.join(failed) or 'none'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
