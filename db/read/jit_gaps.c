#include "db/read/jit_gaps.h"

#include "common/containers.h"
#include "db/read/query.h"

#define HAS_MODULE(patterns) "EXISTS (SELECT 1 FROM modules WHERE " patterns ")"

enum { UNNAMED, IS_JVM, IS_NODE, IS_PYTHON, HAS_CUT_STACKS, HAS_FLAG };

/* clang-format off */
static const char sql[] =
    "SELECT total(f.function_id IS NULL), "
    HAS_MODULE("path GLOB '*/libjvm.so'") ", "
    HAS_MODULE("path GLOB '*/node' OR path GLOB '*/nodejs' OR path GLOB '*/libnode.so*'") ", "
    HAS_MODULE("path GLOB '*/python3*[0-9]' OR path GLOB '*/libpython3*'") ", "
    "count(*) > 0 AND EXISTS (SELECT 1 FROM stacks WHERE cut = 'unwind'), "
    "EXISTS (SELECT 1 FROM processes WHERE command GLOB '*+PreserveFramePointer*') "
    "FROM locations l JOIN location_frames f ON f.location_id = l.id AND f.level = 0 "
    "WHERE l.module_id IS NULL";
/* clang-format on */

bool jit_gaps_add(struct trace *trace, struct caveat **caveats, struct error *error)
{
    struct query row = query_start(trace, sql, error);
    while (query_next(&row)) {
        enum jit_runtime runtime = query_integer(&row, IS_JVM)      ? JIT_RUNTIME_JVM
                                   : query_integer(&row, IS_NODE)   ? JIT_RUNTIME_NODE
                                   : query_integer(&row, IS_PYTHON) ? JIT_RUNTIME_PYTHON
                                                                    : JIT_RUNTIME_OTHER;
        if (query_integer(&row, UNNAMED) > 0)
            CAVEAT_ADD(*caveats, CAVEAT_UNNAMED_JIT, .amount = query_integer(&row, UNNAMED),
                       .whole = runtime);
        if (runtime == JIT_RUNTIME_JVM && query_integer(&row, HAS_CUT_STACKS) &&
            !query_integer(&row, HAS_FLAG))
            CAVEAT_ADD(*caveats, CAVEAT_JVM_FRAME_POINTER);
    }
    return query_finish(&row);
}
