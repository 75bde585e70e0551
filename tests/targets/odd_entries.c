/* Allocators for --hook whose first instructions are hard to move. Each returns a static block. */
#include "tests/targets/target.h"

char odd_block[16], *odd_pointer = odd_block;
int odd_flag = 1;

#define FUNCTION(name, body)                                                                       \
    void *name(size_t size);                                                                       \
    __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"                    \
            ".cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name "\n")

#define RETURN_BLOCK "lea odd_block(%rip), %rax; ret"

FUNCTION(starts_with_lea, RETURN_BLOCK);
FUNCTION(starts_with_load, "mov odd_pointer(%rip), %rax; ret");
FUNCTION(starts_with_compare, "cmpl $1, odd_flag(%rip); jne 1f; " RETURN_BLOCK "; 1: ud2");
FUNCTION(starts_with_branch, "test %edi, %edi; jne 1f; ud2; 1: " RETURN_BLOCK);
FUNCTION(starts_with_jump, "{disp32} jmp 1f; ud2; 1: " RETURN_BLOCK);
FUNCTION(starts_with_endbr, "endbr64; " RETURN_BLOCK);
FUNCTION(starts_with_call, "call 1f; ret; 1: " RETURN_BLOCK);
/* A branch lands within the bytes that a jump would replace. */
FUNCTION(loops_to_its_start, "xor %eax, %eax; 1: inc %eax; cmp $3, %eax; jne 1b; " RETURN_BLOCK);
/* So does one from its cold part, far away. */
FUNCTION(has_a_cold_part,
         "xor %eax, %eax; .Lwarm: inc %eax; cmp $1, %eax; je .Lcold; " RETURN_BLOCK);
__asm__(".text\n.skip 700000, 0xcc\n.Lcold: jmp .Lwarm\n");
/* A jump here would run over into the next function. */
FUNCTION(too_short, "jmp .Lshared");
FUNCTION(its_neighbour, "nop; .Lshared: " RETURN_BLOCK);
__asm__(".text\n.balign 4096\n.skip 4094, 0xcc\n");
FUNCTION(spans_two_pages, RETURN_BLOCK);

static FRAME void call_each(void)
{
    void *(*const functions[])(size_t) = {
        starts_with_lea,  starts_with_load,  starts_with_compare, starts_with_branch,
        starts_with_jump, starts_with_endbr, starts_with_call,    loops_to_its_start,
        too_short,        its_neighbour,     spans_two_pages,     has_a_cold_part,
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        CHECK(functions[i](16) == odd_block);
}

int main(void)
{
    while (wait_for_test())
        call_each();
    return 0;
}
