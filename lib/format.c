#include <lib/format.h>
#include <lib/string.h>

bool (*format_symbol_lookup)(unsigned long address, struct symbol *symbol);

struct sink {
	char *buffer;
	size_t size;
	size_t length;
};

struct spec {
	bool left, zero, alternate;
	char positive_sign;
	int width;
	int precision; /* negative if not given */
	int bits;
};

static void put(struct sink *sink, char c)
{
	if (sink->length + 1 < sink->size)
		sink->buffer[sink->length] = c;
	sink->length++;
}

static void put_repeated(struct sink *sink, char c, int count)
{
	while (count-- > 0)
		put(sink, c);
}

static void put_field(struct sink *sink, const struct spec *spec, const char *prefix, int zeros,
		      const char *text, int length)
{
	int padding = spec->width - (int)strlen(prefix) - zeros - length;

	if (!spec->left)
		put_repeated(sink, ' ', padding);
	while (*prefix)
		put(sink, *prefix++);
	put_repeated(sink, '0', zeros);
	while (length--)
		put(sink, *text++);
	if (spec->left)
		put_repeated(sink, ' ', padding);
}

static void put_number(struct sink *sink, const struct spec *spec, const char *prefix, u64 value,
		       char conversion)
{
	const char *digits = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned int base = conversion == 'o' ? 8 : conversion == 'u' ? 10 : 16;
	char text[22];
	int length = 0, zeros;

	for (; value; value /= base)
		text[sizeof(text) - ++length] = digits[value % base];
	zeros = max((spec->precision < 0 ? 1 : spec->precision) - length, 0);
	if (base == 8 && spec->alternate)
		zeros = max(zeros, 1);
	if (spec->zero && !spec->left && spec->precision < 0)
		zeros = max(zeros, spec->width - length - (int)strlen(prefix));
	put_field(sink, spec, prefix, zeros, text + sizeof(text) - length, length);
}

static void put_pointer(struct sink *sink, const struct spec *spec, unsigned long address,
			char style)
{
	struct symbol symbol;
	char text[SYMBOL_NAME_SIZE + 40];

	if (!style || !format_symbol_lookup || !format_symbol_lookup(address, &symbol))
		format(text, sizeof(text), "0x%lx", address);
	else if (style == 's')
		format(text, sizeof(text), "%s", symbol.name);
	else
		format(text, sizeof(text), "%s+0x%lx/0x%lx", symbol.name, address - symbol.start,
		       symbol.size);
	put_field(sink, spec, "", 0, text, strlen(text));
}

static int parse_count(const char **fmt, va_list *args)
{
	int count = 0;

	if (**fmt == '*') {
		++*fmt;
		return va_arg(*args, int);
	}
	for (; **fmt >= '0' && **fmt <= '9'; ++*fmt)
		count = min(count * 10 + (**fmt - '0'), 1 << 20);
	return count;
}

static const char *parse_spec(const char *fmt, struct spec *spec, va_list *args)
{
	*spec = (struct spec){ .precision = -1, .bits = 32 };
	for (; *fmt && strchr("-0#+ ", *fmt); fmt++) {
		spec->left |= *fmt == '-';
		spec->zero |= *fmt == '0';
		spec->alternate |= *fmt == '#';
		if (*fmt == '+' || (*fmt == ' ' && !spec->positive_sign))
			spec->positive_sign = *fmt;
	}
	spec->width = parse_count(&fmt, args);
	if (spec->width < 0) {
		spec->left = true;
		spec->width = -spec->width;
	}
	if (*fmt == '.') {
		fmt++;
		spec->precision = parse_count(&fmt, args);
	}
	for (; *fmt && strchr("hlz", *fmt); fmt++)
		spec->bits = *fmt == 'h' ? max(spec->bits / 2, 8) : 64;
	return fmt;
}

static void put_integer(struct sink *sink, const struct spec *spec, char conversion, va_list *args)
{
	u64 value = spec->bits == 64 ? va_arg(*args, u64) : va_arg(*args, unsigned int);
	u64 mask = U64_MAX >> (64 - spec->bits);
	char prefix[3] = "";

	value &= mask;
	if (conversion == 'd' || conversion == 'i') {
		bool negative = value >> (spec->bits - 1);

		prefix[0] = negative ? '-' : spec->positive_sign;
		value = negative ? -value & mask : value;
		conversion = 'u';
	} else if (spec->alternate && value && (conversion == 'x' || conversion == 'X')) {
		prefix[0] = '0';
		prefix[1] = conversion;
	}
	put_number(sink, spec, prefix, value, conversion);
}

size_t format_va(char *buffer, size_t size, const char *fmt, va_list caller_args)
{
	struct sink sink = { buffer, size, 0 };
	struct spec spec;
	va_list args;

	va_copy(args, caller_args);
	for (; *fmt; fmt++) {
		if (*fmt != '%') {
			put(&sink, *fmt);
			continue;
		}
		fmt = parse_spec(fmt + 1, &spec, &args);
		if (!*fmt)
			break;
		if (strchr("diuxXo", *fmt)) {
			put_integer(&sink, &spec, *fmt, &args);
		} else if (*fmt == 's') {
			const char *text = va_arg(args, const char *) ?: "(null)";
			size_t length =
				spec.precision < 0 ? strlen(text) : strnlen(text, spec.precision);

			put_field(&sink, &spec, "", 0, text, length);
		} else if (*fmt == 'c') {
			char c = va_arg(args, int);

			put_field(&sink, &spec, "", 0, &c, 1);
		} else if (*fmt == 'p') {
			char style = fmt[1] == 'S' || fmt[1] == 's' ? *++fmt : 0;

			put_pointer(&sink, &spec, (unsigned long)va_arg(args, void *), style);
		} else {
			put(&sink, *fmt);
		}
	}
	va_end(args);
	if (size)
		buffer[min(sink.length, size - 1)] = 0;
	return sink.length;
}

size_t format(char *buffer, size_t size, const char *fmt, ...)
{
	va_list args;
	size_t length;

	va_start(args, fmt);
	length = format_va(buffer, size, fmt, args);
	va_end(args);
	return length;
}

void format_append(char *buffer, size_t size, const char *fmt, ...)
{
	size_t used = strnlen(buffer, size);
	va_list args;

	va_start(args, fmt);
	format_va(buffer + used, size - used, fmt, args);
	va_end(args);
}
