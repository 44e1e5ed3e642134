"""A command's options as data, and their parser. Help, manual pages and completion are all made from these tables."""


class UsageError(Exception):
    """Bad input. `message` is PBS's wording, and `hint` names the cause.

    With a `status` the command exits with it. Without one it shows its usage, and exits as it does for bad usage.
    """

    def __init__(self, message: str = "", hint: str = "", status: int = 0) -> None:
        super().__init__(": ".join(filter(None, (message, hint))))
        self.message = message
        self.hint = hint
        self.status = status


def illegal(flag: str, hint: str) -> UsageError:
    return UsageError(f"illegal {flag} value", hint)


class Option:
    """`value` names the option's argument, if it takes one. `attribute` is the one that it sets or tests.

    An option that is `refused` is known to PBS but not to be had here, for the reason in its `help`.
    """

    __slots__ = ("attribute", "choices", "flag", "help", "refused", "value")

    def __init__(
        self,
        flag: str,
        value: str,
        help: str,
        attribute: str = "",
        *,
        choices: tuple[str, ...] = (),
        refused: bool = False,
    ) -> None:
        self.flag = flag
        self.value = value
        self.help = help
        self.attribute = attribute
        self.choices = choices
        self.refused = refused

    @property
    def description(self) -> str:
        return "not supported: " * self.refused + self.help


class Arguments:
    """`given` has every option in order, `last` the last value of each, and `after` the words that follow `--`."""

    __slots__ = ("after", "given", "last", "operands", "words")

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.given: list[tuple[Option, str]] = []
        self.last: dict[str, str] = {}
        self.operands: list[str] = []
        self.after: list[str] | None = None

    def __contains__(self, flag: str) -> bool:
        return flag in self.last

    def get(self, flag: str, default: str = "") -> str:
        return self.last.get(flag, default)

    def every(self, flag: str) -> list[str]:
        """The values of an option that may be repeated."""
        return [value for option, value in self.given if option.flag == flag]

    def number(self, flag: str, default: int, least: int = 0, most: int = 999_999_999) -> int:
        text = self.get(flag, str(default))
        if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most):
            raise illegal(flag, f"give a whole number from {least} to {most}")
        return int(text)

    def among(self, letters: str) -> list[str]:
        """Those of these letters that were given as options."""
        return [letter for letter in letters if "-" + letter in self.last]

    def add(self, option: Option, value: str) -> None:
        if option.refused:
            raise UsageError(f"option {option.flag} is not supported", option.help, status=2)
        if option.choices and value.lower() not in option.choices:
            raise illegal(option.flag, f"{option.flag} takes one of: {', '.join(option.choices)}")
        value = value.lower() if option.choices else value
        self.given.append((option, value))
        self.last[option.flag] = value


_EVERYWHERE = (Option("--help", "", "show this help"), Option("--version", "", "show the version"))


class Command:
    """`forms` are the lines of the synopsis, without the command's name."""

    def __init__(
        self, name: str, summary: str, forms: list[str], options: list[Option], *, usage_status: int = 2
    ) -> None:
        self.name = name
        self.summary = summary
        self.forms = forms
        self.options = {option.flag: option for option in (*options, *_EVERYWHERE)}
        self.usage_status = usage_status

    @property
    def brief(self) -> str:
        """The summary's first sentence."""
        return self.summary.replace("\n", " ").partition(". ")[0].removesuffix(".") + "."

    def parse(self, words: list[str]) -> Arguments:
        """As GNU getopt does: letters may be run together, and options may follow operands."""
        parsed = Arguments(words)
        rest = words[::-1]
        while rest:
            word = rest.pop()
            if word[:1] != "-" or word == "-":
                parsed.operands.append(word)
            elif word == "--":
                parsed.after = rest[::-1]
                parsed.operands += parsed.after
                break
            elif word[1] == "-":
                self._take_word(word, rest, parsed)
            else:
                self._take_letters(word, rest, parsed)
        return parsed

    def _take_word(self, word: str, rest: list[str], parsed: Arguments) -> None:
        flag, equals, value = word.partition("=")
        option = self.options.get(flag)
        if option is None or (equals and not option.value):
            raise UsageError(f"unrecognized option '{word}'")
        parsed.add(option, _value_of(flag, rest) if option.value and not equals else value)

    def _take_letters(self, word: str, rest: list[str], parsed: Arguments) -> None:
        for after, letter in enumerate(word[1:], 2):
            if (option := self.options.get("-" + letter)) is None:
                raise UsageError(f"invalid option -- '{letter}'")
            if option.value:
                parsed.add(option, word[after:] or _value_of(letter, rest))
                return
            parsed.add(option, "")

    def usage(self) -> str:
        lines = [f"{self.name} {form}".rstrip() for form in (*self.forms, "--help | --version")]
        return "usage: " + "\n       ".join(lines) + "\n"

    def help(self) -> str:
        rows = [(f"{option.flag} {option.value}", option.description) for option in self.options.values()]
        width = max(len(left) for left, _ in rows)
        return f"{self.usage()}\n{self.summary}\n\n" + "".join([f"  {left:{width}}  {text}\n" for left, text in rows])


def _value_of(name: str, rest: list[str]) -> str:
    if not rest:
        raise UsageError(f"option requires an argument -- '{name}'")
    return rest.pop()
