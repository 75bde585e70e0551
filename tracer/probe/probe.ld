/* The probe is one block of code that runs at any address, and has no data of its own. */
SECTIONS {
    .text 0 : { *(.text.start) *(.text*) *(.rodata*) }
    .data : { *(.data*) *(.bss*) }
    /DISCARD/ : { *(.note*) *(.comment) *(.eh_frame*) }
}
ASSERT(SIZEOF(.data) == 0, "the probe must have no variables")
