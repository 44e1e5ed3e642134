"""Reads MUNGE credentials, through libmunge."""

import ctypes
import pwd

from qyard.model import errors
from qyard.model.errors import PbsError

_SOCKET_OPTION = 8


class Munge:
    """Raises OSError if libmunge is not installed. An empty `socket` is munged's usual one."""

    def __init__(self, socket: str) -> None:
        self._socket = socket.encode()
        self._library = ctypes.CDLL("libmunge.so.2")
        self._library.munge_ctx_create.restype = ctypes.c_void_p
        self._library.munge_strerror.restype = ctypes.c_char_p
        self._free = ctypes.CDLL(None).free

    def user_of(self, credential: bytes) -> str:
        """It waits for munged, so call it in a thread."""
        uid, payload = self._decode(credential.rstrip(b"\0"))
        try:
            user = pwd.getpwuid(uid).pw_name
        except KeyError:
            raise PbsError(errors.BADCRED, f"the server's host has no user with the id {uid}") from None
        if payload.partition(b":")[0].rstrip(b"\0") != user.encode():
            raise PbsError(errors.BADCRED, "User credentials do not match")
        return user

    def _decode(self, credential: bytes) -> tuple[int, bytes]:
        library = self._library
        context = ctypes.c_void_p(library.munge_ctx_create())
        payload, size, uid = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_uint()
        try:
            code = library.munge_ctx_set(context, _SOCKET_OPTION, self._socket) if self._socket else 0
            outputs = map(ctypes.byref, (payload, size, uid))
            if code := code or library.munge_decode(credential, context, *outputs, None):
                raise PbsError(errors.BADCRED, f"MUNGE: {library.munge_strerror(code).decode()}")
            return uid.value, ctypes.string_at(payload, size.value) if payload else b""
        finally:
            self._free(payload)
            library.munge_ctx_destroy(context)
