/* C++'s operators as BOLT lays them out: some are two-byte jumps, with no padding after them. */
#include "tests/targets/target.h"

#define FUNCTION(name, body)                                                                       \
    ".globl " name "; .type " name ", @function; " name ": .cfi_startproc; " body                  \
    "; .cfi_endproc; .size " name ", . - " name "\n"

/* clang-format off */
__asm__(".text\n"
        FUNCTION("_Znam", "jmp 1f")
        FUNCTION("_Znwm", "1: jmp malloc@plt")
        FUNCTION("_ZdlPv", "2: jmp free@plt")
        FUNCTION("_ZdlPvm", "3: jmp 2b")
        FUNCTION("_ZdaPv", "jmp 3b")
        FUNCTION("neighbour", "xor %eax, %eax; ret"));
/* clang-format on */

void *new_array(size_t size) __asm__("_Znam");
void *new_one(size_t size) __asm__("_Znwm");
void delete_array(void *block) __asm__("_ZdaPv");
void delete_sized(void *block, size_t size) __asm__("_ZdlPvm");

static FRAME void use_operators(void)
{
    delete_array(keep(new_array(300)));
    delete_sized(keep(new_one(20)), 20);
    keep(new_array(1));
}

int main(void)
{
    while (wait_for_test())
        use_operators();
    return 0;
}
