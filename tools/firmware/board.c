// What the qemu port lacks of a board: flash, ROMFS, a clock, Ctrl-C, boot.py and main.py.
#include <string.h>

#include "extmod/vfs.h"
#include "py/gc.h"
#include "py/mperrno.h"
#include "py/mphal.h"
#include "py/objarray.h"
#include "py/ringbuf.h"
#include "py/runtime.h"
#include "py/stackctrl.h"
#include "shared/runtime/pyexec.h"
#include "chip.h"
#include "uart.h"

// Spare RAM outlives a reset, so it stands in for flash. tools/emulated.py sets the heap's size.
#define BLOCK (4096)
#define MEGABYTE (1 << 20)
#define HEAP_BYTES REG(SPARE)
#define FLASH ((char *)SPARE + BLOCK)
#define ROM (FLASH + MEGABYTE)
#define HEAP (ROM + MEGABYTE)

int __wrap_main(void) {
    chip_init();
    mp_stack_ctrl_init();
    mp_stack_set_limit(10240);
    for (;;) {
        gc_init(HEAP, HEAP + HEAP_BYTES);
        mp_init();
        mp_obj_list_append(mp_sys_path, MP_OBJ_NEW_QSTR(qstr_from_str("/lib")));
        pyexec_frozen_module("_boot.py", false);
        pyexec_file_if_exists("boot.py");
        if (pyexec_mode_kind == PYEXEC_MODE_FRIENDLY_REPL) {
            pyexec_file_if_exists("main.py");
        }
        while (!(pyexec_mode_kind == PYEXEC_MODE_RAW_REPL ? pyexec_raw_repl() : pyexec_friendly_repl())) {
        }
        mp_printf(&mp_plat_print, "MPY: soft reboot\n");
        gc_sweep_all();
        mp_deinit();
    }
}

// The serial line.

int __real_uart_rx_chr(void);
void __real_uart_tx_strn(const char *text, size_t length);

static uint8_t typed_bytes[256];
static ringbuf_t typed = { typed_bytes, sizeof(typed_bytes), 0, 0 };

void board_poll(void) {
    for (int c; ringbuf_free(&typed) && (c = __real_uart_rx_chr()) >= 0;) {
        if (c == mp_interrupt_char) {
            mp_sched_keyboard_interrupt();
            return;
        }
        ringbuf_put(&typed, c);
    }
}

int __wrap_uart_rx_chr(void) {
    board_poll();
    mp_handle_pending(true);
    if (!ringbuf_avail(&typed)) {
        chip_wait_for_input();
    }
    return ringbuf_get(&typed);
}

void __wrap_uart_tx_strn(const char *text, size_t length) {
    while (length--) {
        __real_uart_tx_strn(text++, 1);
        chip_wait_for_output();
    }
}

// The clock.

mp_uint_t mp_hal_ticks_us(void) { return chip_microseconds(); }
mp_uint_t mp_hal_ticks_cpu(void) { return chip_microseconds(); }
mp_uint_t mp_hal_ticks_ms(void) { return chip_microseconds() / 1000; }
uint64_t mp_hal_time_ns(void) { return 0; }
void mp_hal_delay_ms(mp_uint_t ms) { mp_hal_delay_us(1000 * ms); }

void mp_hal_delay_us(mp_uint_t us) {
    for (uint32_t began = chip_microseconds(); chip_microseconds() - began < us;) {
        board_poll();
        mp_handle_pending(true);
    }
}

// The module board_flash is a block device. In Python, it would leave garbage on the heap.

static mp_obj_t copy(size_t n_args, const mp_obj_t *args, bool write) {
    mp_buffer_info_t data;
    mp_get_buffer_raise(args[1], &data, MP_BUFFER_READ);
    char *at = FLASH + BLOCK * mp_obj_get_int(args[0]) + (n_args > 2 ? mp_obj_get_int(args[2]) : 0);
    memcpy(write ? at : data.buf, write ? data.buf : at, data.len);
    return mp_const_none;
}

static mp_obj_t readblocks(size_t n_args, const mp_obj_t *args) { return copy(n_args, args, false); }
static mp_obj_t writeblocks(size_t n_args, const mp_obj_t *args) { return copy(n_args, args, true); }

static mp_obj_t ioctl(mp_obj_t request, mp_obj_t argument) {
    mp_int_t op = mp_obj_get_int(request);
    return MP_OBJ_NEW_SMALL_INT(
        op == MP_BLOCKDEV_IOCTL_BLOCK_COUNT ? MEGABYTE / BLOCK : op == MP_BLOCKDEV_IOCTL_BLOCK_SIZE ? BLOCK : 0);
}

static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(readblocks_obj, 2, 3, readblocks);
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(writeblocks_obj, 2, 3, writeblocks);
static MP_DEFINE_CONST_FUN_OBJ_2(ioctl_obj, ioctl);
static const mp_rom_map_elem_t flash_table[] = {
    { MP_ROM_QSTR(MP_QSTR_readblocks), MP_ROM_PTR(&readblocks_obj) },
    { MP_ROM_QSTR(MP_QSTR_writeblocks), MP_ROM_PTR(&writeblocks_obj) },
    { MP_ROM_QSTR(MP_QSTR_ioctl), MP_ROM_PTR(&ioctl_obj) },
};
static MP_DEFINE_CONST_DICT(flash_globals, flash_table);
const mp_obj_module_t board_flash = { { &mp_type_module }, (mp_obj_dict_t *)&flash_globals };
MP_REGISTER_MODULE(MP_QSTR_board_flash, board_flash);

// One ROMFS partition, for `mpremote romfs`.

static const MP_DEFINE_MEMORYVIEW_OBJ(rom, 'B', 0, MEGABYTE, ROM);

mp_obj_t mp_vfs_rom_ioctl(size_t n_args, const mp_obj_t *args) {
    mp_buffer_info_t data;
    switch (mp_obj_get_int(args[0])) {
        case MP_VFS_ROM_IOCTL_GET_NUMBER_OF_SEGMENTS:
            return MP_OBJ_NEW_SMALL_INT(1);
        case MP_VFS_ROM_IOCTL_GET_SEGMENT:
            return MP_OBJ_FROM_PTR(&rom);
        case MP_VFS_ROM_IOCTL_WRITE_PREPARE:
            return MP_OBJ_NEW_SMALL_INT(4); // the smallest write
        case MP_VFS_ROM_IOCTL_WRITE:
            mp_get_buffer_raise(args[3], &data, MP_BUFFER_READ);
            memcpy(ROM + mp_obj_get_int(args[2]), data.buf, data.len);
            return MP_OBJ_NEW_SMALL_INT(0);
        case MP_VFS_ROM_IOCTL_WRITE_COMPLETE:
            return MP_OBJ_NEW_SMALL_INT(0);
    }
    return MP_OBJ_NEW_SMALL_INT(-MP_EINVAL);
}
