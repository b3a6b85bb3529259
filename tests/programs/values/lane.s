# A device's kernel as its debug information describes it. The code is never run.
        .text
        .globl  kernel
        .type   kernel, @function
kernel: .fill   16, 1, 0
.Lend:  .size   kernel, 16

        .macro  abbreviation code, tag, has_children, attributes:vararg
        .byte   \code, \tag, \has_children
        .uleb128 \attributes, 0, 0
        .endm

        .section .debug_abbrev
        .set    STRING, 0x08
        .set    BYTE, 0x0b
        .set    ADDRESS, 0x01
        .set    REFERENCE, 0x13
        .set    CODE, 0x18
        abbreviation 1, 0x11, 1, 0x13, BYTE, 0x11, ADDRESS, 0x12, ADDRESS       # unit
        abbreviation 2, 0x2e, 1, 0x03, STRING, 0x3b, BYTE, 0x49, REFERENCE, 0x11, ADDRESS, 0x12, ADDRESS
        abbreviation 3, 0x34, 0, 0x03, STRING, 0x3b, BYTE, 0x49, REFERENCE, 0x02, CODE, 0x33, BYTE
        abbreviation 4, 0x34, 0, 0x03, STRING, 0x3b, BYTE, 0x49, REFERENCE      # without a location
        abbreviation 5, 0x24, 0, 0x03, STRING, 0x3e, BYTE, 0x0b, BYTE           # base type
        abbreviation 6, 0x0f, 0, 0x49, REFERENCE, 0x33, BYTE                    # pointer
        abbreviation 7, 0x01, 1, 0x49, REFERENCE                                # array
        abbreviation 8, 0x21, 0, 0x37, BYTE                                     # its length
        abbreviation 9, 0x01, 1, 0x49, REFERENCE, 0x2107, 0x19                  # vector
        abbreviation 10, 0x05, 0, 0x03, STRING, 0x3b, BYTE, 0x49, REFERENCE, 0x02, CODE  # parameter
        .byte   0

        .macro  entry code, name, line, type
        .byte   \code
        .asciz  "\name"
        .byte   \line
        .long   \type - .Lunit
        .endm

        .macro  variable name, line, type, class, location:vararg
        entry   3, \name, \line, \type
        .byte   2f - 1f
1:      .byte   \location
2:      .byte   \class
        .endm

        .macro  array code, element, lengths:vararg
        .byte   \code
        .long   \element - .Lunit
        .irp    length, \lengths
        .byte   8, \length
        .endr
        .byte   0
        .endm

        .set    GENERIC, 0
        .set    LOCAL, 6
        .set    SHARED, 8

        .section .debug_info
.Lunit: .long   .Lunit_end - .Lunit - 4
        .short  4
        .long   0
        .byte   8
        .byte   1, 0x15                 # OpenCL
        .quad   kernel, .Lend

        entry   2, kernel, 10, .Lfloat
        .quad   kernel, .Lend
        variable wide, 18, .Lint, GENERIC, 0x90, 0xb1, 0xe4, 0x95, 0x01         # regx 0x257231
        variable beyond, 17, .Lint, LOCAL, 0x92, 0xb2, 0xe4, 0x95, 0x01, 4      # bregx 0x257232 + 4
        variable saved, 16, .Lint, GENERIC, 0x55                                # reg5
        variable lost, 16, .Lint, GENERIC, 0x56                                 # reg6
        variable first, 15, .Lint, SHARED, 0x03, 0, 0, 0, 0, 0, 0, 0, 0         # addr 0
        variable cursor, 14, .Lshared_pointer, GENERIC, 0x57                    # reg7
        variable colours, 13, .Leach_vector, GENERIC, 0x0a, 0x00, 0x02          # const2u 0x200
        variable size, 11, .Leach_int, GENERIC, 0x0a, 0x40, 0x01                # const2u 0x140
        entry   4, tile, 12, .Ltile
        entry   4, elsewhere, 30, .Lint
        entry   10, input, 10, .Leach_int
        .byte   3, 0x0a, 0x00, 0x01                                             # const2u 0x100
        .byte   0

.Lint:  .byte   5
        .asciz  "int"
        .byte   5, 4
.Lfloat:
        .byte   5
        .asciz  "float"
        .byte   4, 4
.Lshared_pointer:
        .byte   6
        .long   .Lint - .Lunit
        .byte   SHARED
.Ltile: array   7, .Lint, 4
.Lvector:
        array   9, .Lint, 3
.Leach_int:
        array   7, .Lint, 1, 2, 4
.Leach_vector:
        array   7, .Lvector, 1, 2, 4
        .byte   0
.Lunit_end:
