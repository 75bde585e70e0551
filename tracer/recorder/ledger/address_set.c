#include "tracer/recorder/ledger/address_set.h"

enum { PART_BITS = 6, PARTS = 1 << PART_BITS, LEVELS = 11 /* enough for 64 bits */ };

struct node {
    uint64_t key;
    uint64_t parts; /* a bit for each part that has members */
};

/* An index counts parts of its level: at level 0 it is an address, and at level 1 a 64th of one. */
static uint64_t key_of(uint64_t index, unsigned level)
{
    return (index >> PART_BITS) << 4 | (level + 1);
}

void address_set_add(struct address_set *set, uint64_t address)
{
    uint64_t index = address;
    for (unsigned level = 0; level < LEVELS; level++, index >>= PART_BITS) {
        struct node *node = hash_get(&set->nodes, sizeof *node, key_of(index, level));
        bool was_in_tree = node->parts != 0;
        node->parts |= UINT64_C(1) << index % PARTS;
        if (was_in_tree)
            return;
    }
}

void address_set_remove(struct address_set *set, uint64_t address)
{
    uint64_t index = address;
    for (unsigned level = 0; level < LEVELS; level++, index >>= PART_BITS) {
        struct node *node = hash_find(&set->nodes, sizeof *node, key_of(index, level));
        if (!node || (node->parts &= ~(UINT64_C(1) << index % PARTS)))
            return;
        hash_remove(&set->nodes, sizeof *node, node);
    }
}

uint64_t address_set_next(struct address_set *set, uint64_t start, uint64_t end)
{
    uint64_t index = start;
    unsigned level = 0;
    while (start < end && level < LEVELS && index <= (end - 1) >> level * PART_BITS) {
        const struct node *node = hash_find(&set->nodes, sizeof *node, key_of(index, level));
        uint64_t rest = node ? node->parts >> index % PARTS : 0;
        if (!rest) {
            /* Goes on after this node, a level up. */
            index = (index >> PART_BITS) + 1;
            level++;
            continue;
        }
        index += (uint64_t)__builtin_ctzll(rest);
        if (level == 0)
            return index < end ? index : end;
        index <<= PART_BITS;
        level--;
    }
    return end;
}

void address_set_clear(struct address_set *set)
{
    hash_clear(&set->nodes);
}
