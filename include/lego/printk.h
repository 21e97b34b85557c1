/* The kernel log. Each call prints whole lines, from any context; no other CPU can split them. */
#ifndef LEGO_PRINTK_H
#define LEGO_PRINTK_H

#include <lego/output.h>

#define KERN_SOH "\001"
#define KERN_EMERG KERN_SOH "0"
#define KERN_ERR KERN_SOH "3"
#define KERN_WARNING KERN_SOH "4"
#define KERN_INFO KERN_SOH "6"
#define KERN_DEBUG KERN_SOH "7"

__printf(1, 2) void printk(const char *fmt, ...);

#define pr_emerg(...) printk(KERN_EMERG __VA_ARGS__)
#define pr_err(...) printk(KERN_ERR __VA_ARGS__)
#define pr_warn(...) printk(KERN_WARNING __VA_ARGS__)
#define pr_info(...) printk(KERN_INFO __VA_ARGS__)
#define pr_debug(...) printk(KERN_DEBUG __VA_ARGS__)

/* Keeps this text below the log, redrawn after every line, until it is replaced; NULL for none. */
void console_set_prompt(const char *text);

/* For an NMI or a fault: whether this CPU was in the middle of printing. */
bool printk_is_interrupted(void);

/* For a panic, once the other CPUs have stopped. */
void printk_break_lock(void);

#endif
