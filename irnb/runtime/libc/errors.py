"""errno.h. The numbers are Linux's, whatever the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar

from irnb.ir.types import I32
from irnb.runtime.libc.table import Outcome, export
from irnb.runtime.process import Process

ENOENT: Final = 2
EBADF: Final = 9
ENOMEM: Final = 12
EACCES: Final = 13
EBUSY: Final = 16
EEXIST: Final = 17
EXDEV: Final = 18
ENODEV: Final = 19
ENOTDIR: Final = 20
EISDIR: Final = 21
EINVAL: Final = 22
EMFILE: Final = 24
ENOTTY: Final = 25
ENOSPC: Final = 28
ESPIPE: Final = 29
EDOM: Final = 33
ERANGE: Final = 34
ENAMETOOLONG: Final = 36
ENOTEMPTY: Final = 39
ELOOP: Final = 40
EOVERFLOW: Final = 75
EILSEQ: Final = 84

# What strerror gives on Linux, from 0 up. Other hosts number their errors differently.
_MESSAGES: Final = (
    "Success|Operation not permitted|No such file or directory|No such process|Interrupted system call|"
    "Input/output error|No such device or address|Argument list too long|Exec format error|"
    "Bad file descriptor|No child processes|Resource temporarily unavailable|Cannot allocate memory|"
    "Permission denied|Bad address|Block device required|Device or resource busy|File exists|"
    "Invalid cross-device link|No such device|Not a directory|Is a directory|Invalid argument|"
    "Too many open files in system|Too many open files|Inappropriate ioctl for device|Text file busy|"
    "File too large|No space left on device|Illegal seek|Read-only file system|Too many links|Broken pipe|"
    "Numerical argument out of domain|Numerical result out of range|Resource deadlock avoided|"
    "File name too long|No locks available|Function not implemented|Directory not empty|"
    "Too many levels of symbolic links||No message of desired type|Identifier removed|"
    "Channel number out of range|Level 2 not synchronized|Level 3 halted|Level 3 reset|"
    "Link number out of range|Protocol driver not attached|No CSI structure available|Level 2 halted|"
    "Invalid exchange|Invalid request descriptor|Exchange full|No anode|Invalid request code|Invalid slot||"
    "Bad font file format|Device not a stream|No data available|Timer expired|Out of streams resources|"
    "Machine is not on the network|Package not installed|Object is remote|Link has been severed|"
    "Advertise error|Srmount error|Communication error on send|Protocol error|Multihop attempted|"
    "RFS specific error|Bad message|Value too large for defined data type|Name not unique on network|"
    "File descriptor in bad state|Remote address changed|Can not access a needed shared library|"
    "Accessing a corrupted shared library|.lib section in a.out corrupted|"
    "Attempting to link in too many shared libraries|Cannot exec a shared library directly|"
    "Invalid or incomplete multibyte or wide character|Interrupted system call should be restarted|"
    "Streams pipe error|Too many users|Socket operation on non-socket|Destination address required|"
    "Message too long|Protocol wrong type for socket|Protocol not available|Protocol not supported|"
    "Socket type not supported|Operation not supported|Protocol family not supported|"
    "Address family not supported by protocol|Address already in use|Cannot assign requested address|"
    "Network is down|Network is unreachable|Network dropped connection on reset|"
    "Software caused connection abort|Connection reset by peer|No buffer space available|"
    "Transport endpoint is already connected|Transport endpoint is not connected|"
    "Cannot send after transport endpoint shutdown|Too many references: cannot splice|Connection timed out|"
    "Connection refused|Host is down|No route to host|Operation already in progress|"
    "Operation now in progress|Stale file handle|Structure needs cleaning|Not a XENIX named type file|"
    "No XENIX semaphores available|Is a named type file|Remote I/O error|Disk quota exceeded|"
    "No medium found|Wrong medium type|Operation canceled|Required key not available|Key has expired|"
    "Key has been revoked|Key was rejected by service|Owner died|State not recoverable|"
    "Operation not possible due to RF-kill|Memory page has hardware error"
).split("|")
_Body = TypeVar("_Body", bound=Callable[..., Outcome])


class Errno(Exception):  # noqa: N818
    """A call fails, with this number for errno."""

    def __init__(self, number: int) -> None:
        self.number = number


def fallible(names: str, params: str, failed: int = -1) -> Callable[[_Body], _Body]:
    """As `export`, for a function that may raise `Errno`: it then sets errno, and returns `failed`.

    If the body returns nothing, the function returns 0, which is how C reports success.
    """

    def enter(body: _Body) -> _Body:
        def guarded(process: Process, *args: object) -> Outcome:
            try:
                return body(process, *args) or 0
            except Errno as error:
                return failure(process, error.number, failed)

        export(names, params)(guarded)
        return body

    return enter


@export("__errno_location", "")
def errno_location(process: Process) -> int:
    return process.static("errno", bytes(4))


def get_errno(process: Process) -> int:
    return int.from_bytes(process.read(errno_location(process), 4), "little", signed=True)


def set_errno(process: Process, number: int) -> None:
    process.store(errno_location(process), I32, number)


def failure(process: Process, number: int, result: int = -1) -> int:
    """Set errno, and give what the failing function returns."""
    set_errno(process, number)
    return result


def describe(number: int) -> bytes:
    return (_MESSAGES[number] if _is_known(number) else f"Unknown error {number}").encode()


def _is_known(number: int) -> bool:
    return 0 <= number < len(_MESSAGES) and bool(_MESSAGES[number])


@export("strerror", "i32")
def strerror(process: Process, number: int) -> int:
    """Each known message has its own memory, and the unknown ones share theirs."""
    text = describe(number) + b"\0"
    message = process.static("a message of strerror", text if _is_known(number) else bytes(64))
    process.write(message, text)
    return message


@export("__xpg_strerror_r", "i32 ptr size")
def posix_strerror_r(process: Process, number: int, buffer: int, size: int) -> int:
    message = describe(number)
    if size:
        process.write(buffer, message[: size - 1] + b"\0")
    if not _is_known(number):
        return EINVAL
    return 0 if len(message) < size else ERANGE


@export("strerror_r", "i32 ptr size")
def gnu_strerror_r(process: Process, number: int, buffer: int, size: int) -> int:
    if _is_known(number):
        return strerror(process, number)
    posix_strerror_r(process, number, buffer, size)
    return buffer
