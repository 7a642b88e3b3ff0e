#include "supervisor/records/folds.h"

#include "supervisor/records/attributes.h"
#include "supervisor/records/describe.h"
#include "supervisor/records/keys.h"

static void write_key(const struct decision_record *read, struct buffer *key)
{
    const char *traceparent = read->details->traceparent ?: "";
    buffer_append_byte(key, (uint8_t)read->request->fs.operation);
    buffer_append(key, traceparent, strlen(traceparent) + 1);
    for (size_t i = 0; i < read->rule_count; i++)
        buffer_append(key, read->rule_ids[i], strlen(read->rule_ids[i]) + 1);
}

static struct fold *find_or_open(struct folds *folds, const struct decision_record *read,
                                 struct trace_ids *ids)
{
    AUTO_BUFFER struct buffer key = buffer_with_limit(RECORD_BYTES_MAX);
    write_key(read, &key);
    for (size_t i = 0; i < folds->count; i++)
        if (slice_equal(buffer_slice(&folds->open[i].key), buffer_slice(&key)))
            return &folds->open[i];
    if (folds->count == FOLDS_MAX)
        folds_finish(folds);

    struct fold *fold = &folds->open[folds->count++];
    fold->key = key;
    key = (struct buffer){ 0 };
    fold->record = record_begin(trace_join(ids, read->details->traceparent));
    describe_decision(read, &fold->record);
    attribute_begin_array(&fold->record.attributes, KEY_PATHS);
    return fold;
}

void folds_add(struct folds *folds, const struct decision_record *read, struct trace_ids *ids)
{
    struct buffer *list = &find_or_open(folds, read, ids)->record.attributes;
    attribute_add_element(list, read->request->fs.path);
    if (list->len >= FOLD_BYTES)
        folds_finish(folds);
}

void folds_finish(struct folds *folds)
{
    for (size_t i = 0; i < folds->count; i++) {
        struct fold *fold = &folds->open[i];
        attribute_end_array(&fold->record.attributes);
        folds->finish(folds->context, &fold->record);
        buffer_done(&fold->record.attributes);
        buffer_done(&fold->key);
    }
    folds->count = 0;
}
