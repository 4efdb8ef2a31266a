/* Parses an `asm` statement of one PTX instruction, and writes a call to machine/ptx.c instead. */
#include <stdlib.h>

#include "tests/doubles/machine/ptx.h"
#include "tests/doubles/nvrtc/tokens.h"
#include "tests/doubles/nvrtc/translate.h"

enum { MAX_OPERANDS = 32, MAX_TEXT = 256 };

typedef struct operand {
    char access; /* '=' if it is written, '+' if it is also read, and otherwise 0 */
    char letter; /* of its constraint */
    span expression;
} operand;

typedef struct statement {
    char text[MAX_TEXT];
    operand operands[MAX_OPERANDS]; /* those after the colons, and then the numbers in the text */
    int operand_count;
    char form[MAX_TEXT];
    int uses[MAX_TEXT]; /* the operands, in the order in which the instruction names them */
    int use_count;
} statement;

/* ---- Parsing ---- */

/* Joins adjacent string literals. The only escapes that PTX needs stand for white space. */
static const char *read_text(const char *at, char *text) {
    size_t length = 0;
    for (; *at == '"'; at = skip_blanks(next_token(at))) {
        for (const char *c = at + 1, *end = next_token(at) - 1; c < end; c++) {
            DBL_MODELLED(length + 1 < MAX_TEXT, "so long an asm statement");
            text[length++] = *c == '\\' ? ' ' : *c;
            c += *c == '\\';
        }
    }
    return at;
}

static int add_operand(statement *self, operand added) {
    DBL_MODELLED(self->operand_count < MAX_OPERANDS, "so many operands of an asm statement");
    self->operands[self->operand_count] = added;
    return self->operand_count++;
}

/* Reads the outputs and the inputs. The clobbers mean nothing here, as the call clobbers all. */
static void read_operands(statement *self, const char *at) {
    for (int list = 0; list < 2 && *at == ':'; list++) {
        at = skip_blanks(at + 1);
        while (*at == '"') {
            bool is_output = list == 0;
            const char *expression = skip_blanks(next_token(at));
            const char *end = skip_brackets(expression, '(', ')');
            add_operand(self, (operand){is_output ? at[1] : 0,
                                        at[1 + is_output],
                                        {expression, (int)(end - expression)}});
            at = skip_blanks(end);
            at = skip_blanks(at + (*at == ','));
        }
    }
}

/* Returns which operand the text names at *at, and moves past it, or -1 if it names none there. */
static int read_use(statement *self, const char **at) {
    const char *start = *at;
    if (!isdigit((unsigned char)start[*start == '%']))
        return -1;
    char *end;
    long number = strtol(start + (*start == '%'), &end, 10);
    if (*start == '%' && number >= self->operand_count)
        return -1;
    *at = end;
    if (*start == '%')
        return (int)number;
    return add_operand(self, (operand){0, 'n', {start, (int)(end - start)}});
}

/* Finds the statement's form, as dbl_instruction describes it. Its final semicolon stays. */
static void find_form(statement *self) {
    const char *at = self->text + strspn(self->text, " ");
    size_t length = strcspn(at, " ;");
    memcpy(self->form, at, length);
    at += length;
    if (at[strspn(at, " ")] != ';')
        self->form[length++] = *at == ' ' ? ' ' : 0;
    while (*at) {
        int use = read_use(self, &at);
        if (use >= 0) {
            self->uses[self->use_count++] = use;
            self->form[length++] = self->operands[use].letter;
        } else if (*at++ != ' ') {
            self->form[length++] = at[-1];
        }
    }
}

static const dbl_instruction *find_instruction(const statement *self) {
    for (const dbl_instruction *known = dbl_instructions; known->form; known++) {
        size_t length = strlen(known->form);
        if (strncmp(self->form, known->form, length) == 0 && strcmp(self->form + length, ";") == 0)
            return known;
    }
    return NULL;
}

/* ---- Writing ---- */

/* Whether the instruction writes only outputs, and reads no operand that is only an output. */
static bool has_sound_constraints(const statement *self, const dbl_instruction *instruction) {
    for (int i = 0; i < self->use_count; i++) {
        char access = self->operands[self->uses[i]].access;
        if (i < instruction->results ? !access : access == '=')
            return false;
    }
    return true;
}

/* As with the real compiler, it is an error only if a kernel reaches the statement. */
static void write_refusal(const statement *self, const char *why, FILE *out) {
    static int refusals;
    refusals++;
    fprintf(out, "void dbl_refusal_%d() __attribute__((error(\"%s %s\"))); dbl_refusal_%d();",
            refusals, self->form, why, refusals);
}

static void write_call(const statement *self, const dbl_instruction *instruction, FILE *out) {
    for (int i = 0; i < self->operand_count; i++) {
        const operand *each = &self->operands[i];
        fprintf(out, "auto &&dbl_%d = %.*s; ", i, each->expression.length, each->expression.start);
    }
    fputs("::dbl::bits dbl_operands[] = {", out);
    for (int i = 0; i < self->use_count; i++) {
        if (i >= instruction->results)
            fprintf(out, "::dbl::in_register<'%c'>(dbl_%d), ", self->operands[self->uses[i]].letter,
                    self->uses[i]);
        else
            fputs("0, ", out);
    }
    fprintf(out, "0}; ::dbl::dbl_ptx(%d, dbl_operands);", (int)(instruction - dbl_instructions));
    for (int i = 0; i < instruction->results; i++)
        fprintf(out, " ::dbl::from_register<'%c'>(dbl_%d, dbl_operands[%d]);",
                self->operands[self->uses[i]].letter, self->uses[i], i);
}

const char *translate_asm(const char *at, int architecture, FILE *out) {
    statement self = {0};
    const char *open = at + strcspn(at, "(");
    read_operands(&self, read_text(skip_blanks(open + (*open == '(')), self.text));
    find_form(&self);

    const dbl_instruction *instruction = find_instruction(&self);
    fputs("do { ", out);
    if (!instruction)
        write_refusal(&self, "is not among the instructions of machine/ptx.c", out);
    else if (instruction->capability > architecture)
        write_refusal(&self, "needs a newer architecture", out);
    else if (!has_sound_constraints(&self, instruction))
        write_refusal(&self, "writes an input or reads an output", out);
    else
        write_call(&self, instruction, out);
    fputs(" } while (0)", out);

    /* The lines that follow keep their numbers. */
    const char *end = skip_brackets(open, '(', ')');
    for (; at < end; at++)
        if (*at == '\n')
            fputc('\n', out);
    return end;
}
