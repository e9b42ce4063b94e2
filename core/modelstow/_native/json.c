/* Looks over JSON text before a parser builds objects for it. One pass counts what is there, whether or not
   it is valid, and checks it against the strict grammar. */
#include "native.h"

#include <string.h>

enum { DEEPEST = 256, LONGEST_NUMBER = 600 }; /* Python may refuse an integer of more than 640 digits. */

/* The tokens that may come next. */
enum { VALUE = 1, KEY = 2, COLON = 4, COMMA = 8, CLOSE = 16 };

typedef struct {
    const unsigned char *at, *end;
    int is_strict;
} Text;

static inline int take(Text *text, unsigned char c) {
    return text->at < text->end && *text->at == c ? text->at++, 1 : 0;
}

static inline int take_digits(Text *text) {
    const unsigned char *first = text->at;
    while (text->at < text->end && *text->at >= '0' && *text->at <= '9') text->at++;
    return text->at > first;
}

static inline int take_word(Text *text, const char *word) {
    size_t size = strlen(word);
    return (size_t)(text->end - text->at) >= size && !memcmp(text->at, word, size) ? text->at += size, 1 : 0;
}

static int take_one_of(Text *text, const char *characters) {
    return text->at < text->end && *text->at && strchr(characters, *text->at) ? text->at++, 1 : 0;
}

static int take_escape(Text *text) {
    if (!take(text, 'u')) return take_one_of(text, "\"\\/bfnrt");
    int digits = 0;
    while (digits < 4 && take_one_of(text, "0123456789abcdefABCDEF")) digits++;
    return digits == 4;
}

/* The opening quote has been taken. */
static inline void pass_string(Text *text) {
    while (text->at < text->end) {
        unsigned char c = *text->at++;
        if (c == '"') return;
        if (c < ' ' || (c == '\\' && !take_escape(text))) text->is_strict = 0;
    }
    text->is_strict = 0;
}

static inline int take_number(Text *text) {
    const unsigned char *first = text->at;
    take(text, '-');
    if (!take(text, '0') && !take_digits(text)) return 0;
    if (take(text, '.') && !take_digits(text)) return 0;
    if (take(text, 'e') || take(text, 'E')) {
        take_one_of(text, "+-");
        if (!take_digits(text)) return 0;
    }
    return text->at - first <= LONGEST_NUMBER;
}

static inline void pass_scalar(Text *text) {
    const unsigned char *first = text->at;
    if (take_word(text, "true") || take_word(text, "false") || take_word(text, "null") || take_number(text)) return;
    text->is_strict = 0;
    if (text->at == first) text->at++;
}

ms_json_survey ms_survey_json(const char *utf8, size_t size, const char *key) {
    const unsigned char *start = (const unsigned char *)utf8;
    Text text = {start, start + size, 1};
    ms_json_survey found = {.values = 1};
    unsigned char closers[DEEPEST] = {0}; /* By depth. Beyond DEEPEST they wrap, and the text is not strict. */
    size_t depth = 0, key_size = strlen(key);
    int allowed = VALUE, is_wanted = 0;

    while (text.at < text.end) {
        const unsigned char *token = text.at++;
        int kind = VALUE, next = COMMA | CLOSE;
        switch (*token) {
        case ' ': case '\n': case '\r': case '\t':
            continue;
        case '"':
            pass_string(&text);
            if (!(allowed & KEY)) break;
            kind = KEY, next = COLON;
            if (depth == 1) is_wanted = (size_t)(text.at - token) == key_size + 2 && !memcmp(token + 1, key, key_size);
            break;
        case ':':
            kind = COLON, next = VALUE;
            break;
        case ',':
            found.values++;
            kind = depth ? COMMA : 0, next = closers[depth % DEEPEST] == '}' ? KEY : VALUE;
            break;
        case '{': case '[':
            found.values++;
            if (++depth > found.depth) found.depth = depth;
            closers[depth % DEEPEST] = *token == '{' ? '}' : ']';
            next = CLOSE | (*token == '{' ? KEY : VALUE);
            if (depth == 2 && is_wanted) found.start = (size_t)(token - start);
            break;
        case '}': case ']':
            kind = depth && closers[depth % DEEPEST] == *token ? CLOSE : 0;
            if (depth == 2 && is_wanted) found.stop = (size_t)(text.at - start);
            if (depth) depth--;
            break;
        default:
            text.at = token;
            pass_scalar(&text);
        }
        if (!(allowed & kind)) text.is_strict = 0;
        allowed = next;
    }
    if (!text.is_strict || depth || found.depth >= DEEPEST) found.start = found.stop = 0;
    return found;
}
