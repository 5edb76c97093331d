"""Looks at standard input without waiting for it, which Unix and Windows do in different ways."""

import sys

if sys.platform == "win32":

    def has_input() -> bool:
        import _winapi
        import msvcrt

        if sys.stdin.isatty():
            return msvcrt.kbhit()
        try:
            return _winapi.PeekNamedPipe(msvcrt.get_osfhandle(sys.stdin.fileno()), 0)[0] != 0
        except OSError:  # A file, or a pipe that was closed: a read returns at once.
            return True

    def discard_typed() -> None:
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()

else:
    import select
    import termios

    def has_input() -> bool:
        return bool(select.select([sys.stdin], [], [], 0)[0])

    def discard_typed() -> None:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
