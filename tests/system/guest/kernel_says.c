/*
 * For the test's guest only: what is written to /proc/kernel_says is logged as an error of the kernel.
 * A write to /dev/kmsg would not do, because the kernel never gives user space its own facility.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/string.h>

#define LONGEST_LINE 900

static ssize_t say(struct file *file, const char __user *text, size_t length, loff_t *offset)
{
	char *line;

	if (length > LONGEST_LINE)
		return -EMSGSIZE;
	line = memdup_user_nul(text, length);
	if (IS_ERR(line))
		return PTR_ERR(line);
	pr_err("%s\n", strim(line));
	kfree(line);
	return length;
}

static const struct proc_ops operations = { .proc_write = say };

static int __init start(void)
{
	return proc_create("kernel_says", 0200, NULL, &operations) ? 0 : -ENOMEM;
}
module_init(start);

/* The build insists on this tag. The module uses no GPL-only symbol, so it need grant nothing. */
MODULE_LICENSE("unspecified");
