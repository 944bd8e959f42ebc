"""Records answers in released.txt: python -m tests.contract.record CHECKOUT [TEXT ...]

It asks the package in CHECKOUT each question that contains a TEXT, and each that has no answer yet.
An answer that still matches is left as it is. Use `.` as CHECKOUT after correcting a wrong result,
and say in the commit why the recorded one was wrong.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.contract import transcript


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("texts", nargs="*")
    arguments = parser.parse_args()
    checkout = arguments.checkout.resolve()
    sys.path.insert(0, str(checkout))
    import tb_ckpt_plugin
    from tests.contract.asking import product

    if Path(tb_ckpt_plugin.__file__).parents[1] != checkout:
        parser.error(f"{checkout} does not hold the package")
    answers = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TB_CKPT_CACHE_DIR"] = cache
        with product() as asked:
            for question, recorded in transcript.read().items():
                if recorded is None or any(text in question for text in arguments.texts):
                    found = asked.ask(question)
                    if any(transcript.differences(recorded, found)):
                        answers[question] = found
    transcript.update(answers)
    print(*answers, f"Recorded {len(answers)} answers.", sep="\n")


if __name__ == "__main__":
    main()
