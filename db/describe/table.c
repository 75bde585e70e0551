#include "db/describe/table.h"

#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/text.h"

/* One long C++ name must not pad every other row. It is shown whole, and out of line. */
enum { MAX_PADDED_WIDTH = 72 };

struct table_column {
    size_t width;
    bool to_the_right;
};

void table_add(struct table *table, const char *text, bool is_number)
{
    if (!table->layout)
        table->layout = xcalloc(table->columns, sizeof *table->layout);
    struct table_column *column = &table->layout[arrlenu(table->cells) % table->columns];
    char *cell = text_printable(text);
    size_t width = (size_t)text_width(cell);
    if (width > column->width && width <= MAX_PADDED_WIDTH)
        column->width = width;
    column->to_the_right |= is_number;
    arrput(table->cells, cell);
}

size_t table_rows(const struct table *table)
{
    return table->cells ? arrlenu(table->cells) / table->columns : 0;
}

static char *line_of(const struct table *table, char *const *cells)
{
    size_t size = 1;
    for (size_t i = 0; i < table->columns; i++)
        size += strlen(cells[i]) + table->layout[i].width + 2;
    char *line = xcalloc(size, 1), *next = line, *end = line;
    memset(line, ' ', size);
    for (size_t i = 0; i < table->columns; i++) {
        const struct table_column *column = &table->layout[i];
        size_t width = (size_t)text_width(cells[i]);
        size_t padding = width < column->width ? column->width - width : 0;
        next = mempcpy(next + (column->to_the_right ? padding : 0), cells[i], strlen(cells[i]));
        end = *cells[i] ? next : end;
        next += (column->to_the_right ? 0 : padding) + 2;
    }
    *end = '\0';
    return line;
}

void table_drain(struct table *table, char ***lines)
{
    for (size_t row = 0; row < table_rows(table); row++)
        arrput(*lines, line_of(table, table->cells + row * table->columns));
    lines_free(table->cells);
    table->cells = NULL;
}

void table_free(struct table *table)
{
    lines_free(table->cells);
    free(table->layout);
    *table = (struct table){0};
}
