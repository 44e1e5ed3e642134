"""The text forms of a job's environment (Variable_List) and of its command (executable, argument_list)."""

_COMMAND_TAG = "jsdl-hpcpa:Executable"
_ARGUMENT_TAG = "jsdl-hpcpa:Argument"


def join_variables(variables: dict[str, str]) -> str:
    return ",".join([f"{_escape(name)}={_escape(value)}" for name, value in variables.items()])


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace(",", "\\,")


def split_variables(text: str) -> dict[str, str]:
    """A backslash protects a backslash, a comma or a quote. A later value replaces an earlier one."""
    if "\\" in text:
        # NUL never occurs in a value, so it can stand for what was protected while the text is split.
        marked = text.replace("\\\\", "\0b").replace("\\,", "\0c").replace('\\"', '"').replace("\\'", "'")
        pairs = [pair.replace("\0c", ",").replace("\0b", "\\") for pair in marked.split(",")]
    else:
        pairs = text.split(",")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs) if name}


def join_command(words: list[str]) -> dict[str, str]:
    """The job attributes that stand for `qsub -- WORD...`."""
    attributes = {"executable": _tagged(_COMMAND_TAG, words[0])}
    if len(words) > 1:
        attributes["argument_list"] = "".join([_tagged(_ARGUMENT_TAG, word) for word in words[1:]])
    return attributes


def split_command(executable: str, argument_list: str) -> list[str]:
    return _untagged(_COMMAND_TAG, executable) + _untagged(_ARGUMENT_TAG, argument_list)


def _tagged(tag: str, word: str) -> str:
    return f"<{tag}>{word.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}</{tag}>"


def _untagged(tag: str, text: str) -> list[str]:
    if not text.startswith(f"<{tag}>"):
        return [text] if text else []
    words = [part.removeprefix(f"<{tag}>") for part in text.split(f"</{tag}>")[:-1]]
    for entity, letter in (("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&apos;", "'"), ("&amp;", "&")):
        words = [word.replace(entity, letter) for word in words]
    return words
