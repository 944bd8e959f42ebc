"""Opens files on Windows so that their owner can still delete or rename them.

The C runtime, and so `open`, leaves out FILE_SHARE_DELETE. This follows the documentation of
CreateFileW, and has not been run on Windows.
"""

import os
import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ = 0x80000000
    _SHARE_READ_WRITE_DELETE = 0x1 | 0x2 | 0x4
    _OPEN_EXISTING = 3
    _ATTRIBUTE_NORMAL = 0x80
    _INVALID_HANDLE = wintypes.HANDLE(-1).value

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.restype = wintypes.HANDLE
    _kernel.CreateFileW.argtypes = (
        *(wintypes.LPCWSTR, wintypes.DWORD, wintypes.DWORD, wintypes.LPVOID),
        *(wintypes.DWORD, wintypes.DWORD, wintypes.HANDLE),
    )

    def opener(path: str, flags: int) -> int:
        """For `io.FileIO`. The descriptor owns the handle, and closes it."""
        access = _GENERIC_READ, _SHARE_READ_WRITE_DELETE
        handle = _kernel.CreateFileW(path, *access, None, _OPEN_EXISTING, _ATTRIBUTE_NORMAL, None)
        if handle == _INVALID_HANDLE:
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
        except OSError:
            _kernel.CloseHandle(wintypes.HANDLE(handle))
            raise

else:
    opener = os.open
