/* Loaded into every program in the sandbox, so that the same commands print the same text.
 *
 * It replaces the C library's calls for the time of day, the times of files, the order of a
 * folder's entries and random bytes. It is no part of the isolation: a program that goes around it
 * learns the real time and nothing more. libfaketime cannot serve here, since it either shows the
 * real time of a file that was just written or gives all files one time, which breaks make.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define HOUR 3600
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define ALSO_NAMED(alias, name) __asm__(".globl " #alias "\n.set " #alias ", " #name)

/* All processes share this. The supervisor writes it before each command. */
static struct clock {
    int64_t born;    /* The real time, in seconds, at which the sandbox started. */
    int64_t started; /* The sandbox's time, in seconds, at which the command started. */
    int64_t now;     /* The sandbox's time, in nanoseconds. Only sleeping moves it. */
    int64_t draws;   /* The number of times that the command has asked for random bytes. */
} *shared;

/* The supervisor starts before the file exists, and so keeps the real clock. */
__attribute__((constructor)) static void attach(void) {
    int saved = errno, file = open("/run/clock", O_RDWR | O_CLOEXEC);
    if (file >= 0) {
        void *memory = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        shared = memory == MAP_FAILED ? NULL : memory;
        close(file);
    }
    errno = saved;
}

static int program_is(const char *name) { return !strcmp(program_invocation_short_name, name); }

static int64_t nanoseconds(const struct timespec *t) { return t->tv_sec * SECOND + t->tv_nsec; }

/* The time of day. */

int clock_gettime(clockid_t id, struct timespec *result) {
    static int64_t readings; /* Each adds 10 microseconds, so a loop that awaits a time ends. */
    int of_day = id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE;
    /* mktemp draws its names from the monotonic clock, which others need for their timeouts. */
    if (!shared || !(of_day || program_is("mktemp"))) return syscall(SYS_clock_gettime, id, result);
    int64_t now = shared->now + 10000 * readings++;
    if (!of_day) now += __atomic_add_fetch(&shared->draws, 1, __ATOMIC_RELAXED);
    *result = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

int gettimeofday(struct timeval *result, void *zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (zone) memset(zone, 0, sizeof(struct timezone));
    *result = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *result) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return result ? *result = now.tv_sec : now.tv_sec;
}

int timespec_get(struct timespec *result, int base) {
    return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, result) ? base : 0;
}

int clock_nanosleep(clockid_t id, int flags, const struct timespec *wanted, struct timespec *left) {
    if (!shared) return NEXT(clock_nanosleep)(id, flags, wanted, left);
    struct timespec from = {0, 0};
    if (flags & TIMER_ABSTIME) clock_gettime(id, &from);
    /* Rounding up to 50 ms hides the moment that has passed since a deadline was worked out. */
    int64_t step = SECOND / 20, length = nanoseconds(wanted) - nanoseconds(&from);
    int64_t end = shared->now + (length + step - 1) / step * step;
    int error = NEXT(clock_nanosleep)(id, flags, wanted, left);
    if (!error && end > shared->now) shared->now = end;
    return error;
}

int nanosleep(const struct timespec *wanted, struct timespec *left) {
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, wanted, left);
    return error ? (errno = error, -1) : 0;
}

/* The times of files. One that this command wrote shows the time at which the command started.
 * Only make is shown the fractions of a second, which tell what was written first. */

static struct timespec shown(struct timespec written) {
    struct timespec real;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &real);
    if (written.tv_sec > shared->born - HOUR && written.tv_sec < real.tv_sec + HOUR) {
        int64_t order = (nanoseconds(&written) - (shared->born - HOUR) * SECOND) >> 17;
        written = (struct timespec){shared->started, order % SECOND};
    }
    if (written.tv_nsec && !program_is("make")) written.tv_nsec = 0;
    return written;
}

int fstatat(int folder, const char *path, struct stat *result, int flags) {
    int failed = syscall(SYS_newfstatat, folder, path, result, flags);
    if (!failed && shared)
        result->st_atim = result->st_ctim = result->st_mtim = shown(result->st_mtim);
    return failed;
}

int stat(const char *path, struct stat *result) { return fstatat(AT_FDCWD, path, result, 0); }

int lstat(const char *path, struct stat *result) {
    return fstatat(AT_FDCWD, path, result, AT_SYMLINK_NOFOLLOW);
}

int fstat(int file, struct stat *result) {
    return file < 0 ? (errno = EBADF, -1) : fstatat(file, "", result, AT_EMPTY_PATH);
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *result) {
    int failed = syscall(SYS_statx, folder, path, flags, mask | STATX_MTIME, result);
    if (!failed && shared) {
        struct statx_timestamp written = result->stx_mtime;
        struct timespec t = shown((struct timespec){written.tv_sec, written.tv_nsec});
        result->stx_atime = result->stx_btime = result->stx_ctime = result->stx_mtime =
            (struct statx_timestamp){.tv_sec = t.tv_sec, .tv_nsec = t.tv_nsec};
    }
    return failed;
}

/* Programs that were built for a C library before 2.33 call these. */
int __xstat(int version, const char *path, struct stat *result) { return stat(path, result); }
int __lxstat(int version, const char *path, struct stat *result) { return lstat(path, result); }
int __fxstat(int version, int file, struct stat *result) { return fstat(file, result); }
int __fxstatat(int version, int folder, const char *path, struct stat *result, int flags) {
    return fstatat(folder, path, result, flags);
}

ALSO_NAMED(__xstat64, __xstat);
ALSO_NAMED(__lxstat64, __lxstat);
ALSO_NAMED(__fxstat64, __fxstat);
ALSO_NAMED(__fxstatat64, __fxstatat);
ALSO_NAMED(fstatat64, fstatat);
ALSO_NAMED(stat64, stat);
ALSO_NAMED(lstat64, lstat);
ALSO_NAMED(fstat64, fstat);

/* Folders are listed in the order of their names, whatever the kernel and however they were made. */

static struct listing {
    DIR *folder;
    struct dirent *entries;
    size_t count, position;
    struct listing *next;
} *listings;
static pthread_mutex_t listings_lock = PTHREAD_MUTEX_INITIALIZER;

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct dirent *)a)->d_name, ((const struct dirent *)b)->d_name);
}

static struct listing **place_of(DIR *folder) {
    struct listing **place = &listings;
    while (*place && (*place)->folder != folder) place = &(*place)->next;
    return place;
}

static struct listing *read_sorted(DIR *folder) {
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing) abort();
    listing->folder = folder;
    __typeof__(&readdir) next = NEXT(readdir);
    size_t room = 0;
    for (struct dirent *entry; (entry = next(folder)); listing->count++) {
        if (listing->count == room) {
            room = 2 * room + 16;
            if (!(listing->entries = realloc(listing->entries, room * sizeof *entry))) abort();
        }
        size_t size = entry->d_reclen < sizeof *entry ? entry->d_reclen : sizeof *entry;
        memcpy(&listing->entries[listing->count], entry, size);
    }
    qsort(listing->entries, listing->count, sizeof(struct dirent), by_name);
    return listing;
}

struct dirent *readdir(DIR *folder) {
    if (!shared) {
        static __typeof__(&readdir) next;
        return (next ? next : (next = NEXT(readdir)))(folder);
    }
    pthread_mutex_lock(&listings_lock);
    struct listing **place = place_of(folder);
    struct listing *listing = *place ? *place : (*place = read_sorted(folder));
    pthread_mutex_unlock(&listings_lock);
    return listing->position < listing->count ? &listing->entries[listing->position++] : NULL;
}

ALSO_NAMED(readdir64, readdir);

static void forget(DIR *folder) {
    pthread_mutex_lock(&listings_lock);
    struct listing **place = place_of(folder), *listing = *place;
    if (listing) {
        *place = listing->next;
        free(listing->entries);
        free(listing);
    }
    pthread_mutex_unlock(&listings_lock);
}

void rewinddir(DIR *folder) {
    forget(folder);
    NEXT(rewinddir)(folder);
}

int closedir(DIR *folder) {
    forget(folder);
    return NEXT(closedir)(folder);
}

/* Random bytes follow from the time and from how many were drawn before. */

ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    if (!shared) return syscall(SYS_getrandom, buffer, size, flags);
    int64_t draw = __atomic_add_fetch(&shared->draws, 1, __ATOMIC_RELAXED);
    unsigned seed = shared->started * 1000003 + draw;
    for (size_t i = 0; i < size; i++) ((unsigned char *)buffer)[i] = rand_r(&seed) >> 8;
    return size;
}
