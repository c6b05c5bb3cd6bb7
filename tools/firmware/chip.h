// The registers of the two emulated chips. SPARE is RAM that the port's linker scripts leave alone.
#define REG(address) (*(volatile uint32_t *)(address))

#if defined(QEMU_SOC_NRF51)

#define SPARE (0x20040000)

static inline void chip_init(void) {
    __asm volatile ("cpsid i"); // an interrupt only ends a wait
    REG(0x40002304) = 1 << 2;   // UART: interrupt on a received byte
    REG(0xe000e100) = 1 << 2;   // NVIC: enable it
    REG(0x40008508) = 3;        // timer: 32 bits
    REG(0x40008510) = 4;        // at 1 MHz
    REG(0x40008000) = 1;        // start
}

static inline uint32_t chip_microseconds(void) {
    REG(0x40008040) = 1;
    return REG(0x40008540);
}

static inline void chip_wait_for_input(void) {
    __asm volatile ("wfi");
    REG(0xe000e280) = 1 << 2;
}

// The port's driver does not wait, and loses bytes when the reader is slow.
static inline void chip_wait_for_output(void) {
    while (!REG(0x4000211c)) {
    }
    REG(0x4000211c) = 0;
}

static inline void chip_reset(void) {
    REG(0xe000ed0c) = 0x05fa0004;
}

#else

#define SPARE (0x80800000)

static inline void chip_init(void) {
    *(volatile uint8_t *)0x10000001 = 1; // UART: interrupt on a received byte
    REG(0x0c000028) = 1;                 // PLIC: give it a priority
    REG(0x0c002000) = 1 << 10;           // and enable it
    __asm volatile ("csrci mstatus, 8; csrw mie, %0" : : "r" (1 << 11)); // it only ends a wait
}

static inline uint32_t chip_microseconds(void) {
    return *(volatile uint64_t *)0x0200bff8 / 10;
}

static inline void chip_wait_for_input(void) {
    __asm volatile ("wfi");
    REG(0x0c200004) = REG(0x0c200004); // claim and complete
}

static inline void chip_wait_for_output(void) {
}

static inline void chip_reset(void) {
    REG(0x00100000) = 0x7777;
}

#endif
