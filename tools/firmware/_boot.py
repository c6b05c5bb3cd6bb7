"""Mount the flash, whether it holds littlefs or FAT. Blank flash gets littlefs, as on a Pico."""

import board_flash
import vfs

try:
    vfs.mount(board_flash, "/")
except OSError:
    vfs.VfsLfs2.mkfs(board_flash)
    vfs.mount(board_flash, "/")

del board_flash, vfs
