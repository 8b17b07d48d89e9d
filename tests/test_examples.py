import re
import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "examples" / "sparse_training"


def test_the_cpp_example_builds_against_the_installed_package_and_learns(program, tmp_path):
    package = f"-Delf_DIR={program.output('--cmake-dir').strip()}"
    subprocess.run(["cmake", "-S", EXAMPLE, "-B", tmp_path, package], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    last = subprocess.check_output(tmp_path / "sparse_training", text=True).splitlines()[-1]
    assert float(re.fullmatch(r"Step 600: density 0.5, accuracy (.*)", last)[1]) > 0.85
