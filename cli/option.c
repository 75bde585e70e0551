#include "cli/option.h"

#include "common/containers.h"
#include "common/units.h"

bool option_set_flag(void *flag, const char *value, struct error *error)
{
    (void)value, (void)error;
    *(bool *)flag = true;
    return true;
}

bool option_set_time(void *ns, const char *value, struct error *error)
{
    return units_parse_time(value, ns, error);
}

bool option_set_size(void *bytes, const char *value, struct error *error)
{
    return units_parse_size(value, bytes, error);
}

bool option_set_count(void *count, const char *value, struct error *error)
{
    return units_parse_integer(value, 0, INT32_MAX, count, error);
}

bool option_set_text(void *text, const char *value, struct error *error)
{
    *(const char **)text = value;
    return *value || FAIL(error, "the value is empty");
}

bool option_add_text(void *texts, const char *value, struct error *error)
{
    (void)error;
    arrput(*(const char ***)texts, value);
    return true;
}
