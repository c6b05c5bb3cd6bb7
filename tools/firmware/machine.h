// Included by extmod/modmachine.c. The port's own reset() ends QEMU.
#include "chip.h"

static void mp_machine_idle(void) {
}

static void mp_machine_reset(void) {
    chip_reset();
    for (;;) {
    }
}

static mp_int_t mp_machine_reset_cause(void) {
    return 0;
}
