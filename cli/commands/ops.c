/* runnel ops: the op reference, from the library's table. */
#include <string.h>

#include "cli/ui/command.h"
#include "cli/ui/console.h"

/* The ranges of dtypes that have a name, the widest first. */
static const struct {
    rn_dtype first, last;
    const char *name;
} dtype_sets[] = {
    {RN_F16, RN_BOOL, "any"},    {RN_F16, RN_U64, "numbers"},        {RN_F16, RN_F64, "floats"},
    {RN_I8, RN_U64, "integers"}, {RN_I8, RN_I64, "signed integers"},
};

static bool accepts_all(size_t op, rn_dtype first, rn_dtype last) {
    while (first <= last && rn_op_accepts(op, first))
        first++;
    return first > last;
}

static rn_label dtypes_of(size_t op) {
    rn_label label = {""};
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++) {
        if (!rn_op_accepts(op, dtype))
            continue;
        const char *name = rn_dtype_name(dtype);
        for (size_t i = 0; i < RN_COUNT(dtype_sets); i++) {
            if (dtype_sets[i].first != dtype || !accepts_all(op, dtype, dtype_sets[i].last))
                continue;
            name = dtype_sets[i].name;
            dtype = dtype_sets[i].last;
            break;
        }
        rn_label_append(&label, "%s%s", label.text[0] ? ", " : "", name);
    }
    return label;
}

/* The caller frees the result. */
static char *signature_of(size_t op) {
    size_t size = rn_op_signature(op, NULL, 0) + 1;
    char *signature = cli_alloc(size, 1);
    rn_op_signature(op, signature, size);
    return signature;
}

static void print_plain_op(size_t op, const char *signature) {
    printf("  %s\n      %s\n", signature, rn_op_summary(op));
}

static void print_markdown_group(const char *group, bool first) {
    if (first)
        puts("# Ops\n\n"
             "`runnel ops --markdown` writes this page from the op table. Names and keywords are\n"
             "TensorFlow's. [The language](language.md) says how to call an op, and\n"
             "[Numerics](numerics.md) what happens at the edges. \"Floats\" are f16, bf16, f32 and "
             "f64;\n\"numbers\" are every dtype but bool.");
    printf("\n## %s\n\n| Op | Meaning | Dtypes |\n|---|---|---|\n", group);
}

static void print_markdown_text(const char *text, const char *special) {
    for (bool in_code = false; *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (!in_code && strchr(special, *text)))
            putchar('\\');
        putchar(*text);
    }
}

static void print_markdown_op(size_t op, const char *signature) {
    fputs("| `", stdout);
    print_markdown_text(signature, "");
    fputs("` | ", stdout);
    print_markdown_text(rn_op_summary(op), "*<");
    printf(" | %s |\n", dtypes_of(op).text);
}

static bool same_group(size_t a, size_t b) {
    return strcmp(rn_op_group(a), rn_op_group(b)) == 0;
}

static void print_all(void (*print_group)(const char *group, bool first),
                      void (*print_op)(size_t op, const char *signature)) {
    for (size_t op = 0; rn_op_name(op); op++) {
        if (!op || !same_group(op - 1, op))
            print_group(rn_op_group(op), !op);
        char *signature = signature_of(op);
        print_op(op, signature);
        rn_free(signature);
    }
}

static cli_status print_one(const char *name) {
    rn_guess guess = {.typo = name};
    size_t op = 0;
    for (; rn_op_name(op) && strcmp(rn_op_name(op), name) != 0; op++)
        rn_guess_offer(&guess, rn_op_name(op));
    if (!rn_op_name(op))
        return cli_fail("no op is named '%s'%s", name,
                        cli_guess_hint(&guess, "; 'runnel ops' lists them").text);
    char *signature = signature_of(op);
    cli_print_heading(signature, true);
    printf("  %s\n  Dtypes: %s\n", rn_op_summary(op), dtypes_of(op).text);
    rn_free(signature);
    return CLI_DONE;
}

static cli_status ops(const cli_call *call) {
    const char *name = call->operands[0];
    bool markdown = cli_is_set(call, "markdown");
    if (name && markdown)
        return cli_misuse("--markdown prints every op, so it takes no NAME");
    if (name)
        return print_one(name);
    if (markdown)
        print_all(print_markdown_group, print_markdown_op);
    else
        print_all(cli_print_heading, print_plain_op);
    return CLI_DONE;
}

static const cli_flag flags[] = {{"markdown", NULL, "Print the reference as Markdown"}, {0}};

const cli_command cli_ops = {
    .name = "ops",
    .operands = "[NAME]",
    .summary = "Describe every op, or one",
    .flags = flags,
    .run = ops,
};
