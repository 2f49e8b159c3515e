"""Runs sections on lpf's threads and on Python's, and again after unloading the plug-in."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

plugin = ctypes.CDLL("./libtotal.so")
for processes in (4, 2):
    total = plugin.total_by_exec(processes)
    if total == 0:
        sys.exit("the section failed")
    print("exec", total)

with ThreadPoolExecutor(3) as pool:
    print("hook", list(pool.map(plugin.total_by_hook, range(3), [3] * 3)))

if ctypes.CDLL(None).dlclose(ctypes.c_void_p(plugin._handle)) != 0:
    sys.exit("dlclose failed")
print("reloaded", ctypes.CDLL("./libtotal.so").total_by_exec(4))
