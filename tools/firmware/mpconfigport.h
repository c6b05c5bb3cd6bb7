// The qemu port's settings, with what a real board has besides.
#include_next <mpconfigport.h>

#if defined(QEMU_SOC_NRF51)
#define MICROPY_EMIT_THUMB (1)
#define MICROPY_EMIT_THUMB_ARMV7M (0)
#endif

#undef MICROPY_PY_TIME
#define MICROPY_PY_TIME (1)
#undef MICROPY_VFS_ROM_IOCTL
#define MICROPY_VFS_ROM_IOCTL (1)
#undef MICROPY_PY_MACHINE_INCLUDEFILE
#define MICROPY_PY_MACHINE_INCLUDEFILE "glue/machine.h"

#define MICROPY_FATFS_ENABLE_LFN (1)
#define MICROPY_FATFS_LFN_CODE_PAGE 437
#define MICROPY_FATFS_RPATH (2)
#define MICROPY_FATFS_MAX_SS (4096)
#define MICROPY_FATFS_NORTC (1)

// No interrupt handler runs, so the interpreter looks for Ctrl-C now and then.
void board_poll(void);
#define MICROPY_VM_HOOK_LOOP { static unsigned char turns; if (!++turns) { board_poll(); } }
