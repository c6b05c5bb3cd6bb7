/* libgcc's long division brings unwinding tables, for which the port's script has no place. */
SECTIONS { /DISCARD/ : { *(.ARM.exidx*) } }
