# Makes a board of MicroPython's qemu port behave like a real one. tools/runtimes copies this folder
# to ports/qemu/glue, and runs `make BOARD=MICROBIT BOARD_DIR=glue`, or the same with VIRT_RV32.
include boards/$(BOARD)/mpconfigboard.mk
.DEFAULT_GOAL = all

ifeq ($(BOARD),MICROBIT)
# The port's own file says armv7m, which a Cortex-M0 cannot run.
MPY_CROSS_FLAGS = -march=armv6m
LDFLAGS += -T glue/discard.ld
else
# GCC 12 finds no 32-bit libgcc for the port's rv32imac_zicsr. In version 2.2, Zicsr is implied.
RV32_ARCH = rv32imac
AFLAGS += -misa-spec=2.2
# The startup code clears only the section .bss itself, which shows after a reset.
CFLAGS_EXTRA += -fno-data-sections -msmall-data-limit=0
endif

MICROPY_VFS_LFS2 = 1
MICROPY_VFS_FAT = 1
# Unlike a board's, this flash is large, and compressing messages slows the build.
MICROPY_ROM_TEXT_COMPRESSION = 0
FROZEN_MANIFEST = glue/manifest.py

INC += -Iglue
SRC_C += glue/board.c shared/timeutils/timeutils.c
LDFLAGS += -Wl,--wrap=main,--wrap=uart_rx_chr,--wrap=uart_tx_strn

# `make frozen MANIFEST=FILE OUT=FOLDER` links FOLDER/firmware.elf from the objects of a finished
# build. It writes only in FOLDER, so several can run at once.
.PHONY: frozen
frozen:
	ln -sfn $(abspath $(BUILD))/genhdr "$(OUT)/genhdr"
	$(MAKE_MANIFEST) -o "$(OUT)/frozen.c" $(MANIFEST_VARIABLES) -b "$(OUT)" -f"$(MPY_CROSS_FLAGS)" \
		$(FROZEN_MANIFEST) "$(MANIFEST)"
	$(CC) $(CFLAGS) -c -o "$(OUT)/frozen.o" "$(OUT)/frozen.c"
	$(CC) $(filter-out -Wl$(comma)-Map=%,$(LDFLAGS)) -o "$(OUT)/firmware.elf" \
		$(filter-out %/frozen_content.o,$(OBJ)) "$(OUT)/frozen.o" $(LIBS)
comma = ,
