/* Preloaded, this makes a program list the options that it would give getopt_long(), and exit. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int getopt_long(int argc, char *const *argv, const char *letters, const struct option *options,
                int *index) {
    (void)argc, (void)argv, (void)index;
    puts("getopt_long takes:");
    for (; *letters != '\0'; ++letters)
        if (*letters != ':' && *letters != '+')
            printf("-%c\n", *letters);
    for (; options->name != NULL; ++options)
        printf("--%s\n", options->name);
    exit(0);
}
