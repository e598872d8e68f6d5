"""Make a user's text safe to show in a terminal."""


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, reorder text or fail to encode."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
