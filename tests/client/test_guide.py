import re
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/python.md"


def test_the_examples_run(cluster):
    examples = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    typed, plain = [cluster.out(sys.executable, "-c", example) for example in examples]
    assert typed == "True 100mb done"
    assert plain.isdigit()
