"""The lines that `d3cas check` prints."""


class Findings:
    def __init__(self) -> None:
        self.problems = 0

    def ok(self, line: str) -> None:
        _print("ok", line)

    def note(self, line: str) -> None:
        _print("note", line)

    def problem(self, line: str) -> None:
        self.problems += 1
        _print("PROBLEM", line)

    def detail(self, line: str) -> None:
        _print("", f"  {line}")


def _print(mark: str, line: str) -> None:
    """A message's text must not steer the terminal."""
    plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    print(f"{mark:<8}{plain}", flush=True)
