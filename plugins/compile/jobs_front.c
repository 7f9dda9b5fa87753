/* The front jobs: from the model's file to a module that the executor can run. */
#include "compilation.h"
#include "emulation.h"
#include "findings.h"

[[nodiscard]] static bool report_placement(struct compilation *c, size_t rejection_count,
                                           struct nx_error *error)
{
    const char *target = c->request->target.target.name;
    if (rejection_count > 0)
        return nx_fail(error, "compute placement: CPU, as %s would refuse the model", target);
    LOG(c->command, USER, "Compute placement: %s can run the whole model", target);
    return true;
}

bool job_read_model(struct compilation *c, struct nx_error *error)
{
    c->module = import_load_module(c->arena, c->request->model, &c->activity, error);
    if (!c->module || !engine_admit_module(c->module, c->request, &c->activity, error) ||
        !record_emulated_graph(c->command, c->request, c->module, error))
        return false;
    bool query = c->request->flags.query_compute_placement;
    if (c->request->skip_target_check && !query)
        return true;
    begin_step(c, "target-check", 2, 3);
    size_t rejection_count = report_findings(c->command, c->request, c->module);
    return !query || report_placement(c, rejection_count, error);
}

bool job_lower(struct compilation *c, struct nx_error *error)
{
    return compiler_lower(c->module, &c->options, error);
}

/* The host keeps every input in the layout that the model gave it, so the list is empty. */
bool job_write_io_transposes(struct compilation *c, struct nx_error *error)
{
    static const char text[] = "{\"version\": 1, \"io_transposes\": []}\n";
    return save_file(c, "io_transposes.json",
                     (struct nx_bytes){(const uint8_t *)text, sizeof text - 1}, error);
}

bool job_verify(struct compilation *c, struct nx_error *error)
{
    return compiler_verify(c->module, job_find_producer(c->form)->name, &c->options, error);
}

bool job_save_watchpoint(struct compilation *c, struct nx_error *error)
{
    return save_module_text(c, nx_format(c->arena, "Watchpoint.%zu", c->job_index), error);
}
