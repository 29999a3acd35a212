/* A QEMU TCG plugin. During one inference it counts each translated block, by call path and by
 * operator. It reads a plan of addresses, and writes PLAN.counts when that inference returns.
 *
 * Debian ships no plugin header, so the few calls needed are declared here. API_VERSION is the
 * version that this QEMU accepts; plugin.py finds it. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *tb, void (*callback)(unsigned, void *), int flags,
                                          void *data);
size_t qemu_plugin_tb_n_insns(const void *tb);
void *qemu_plugin_tb_get_insn(const void *tb, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
size_t qemu_plugin_insn_size(const void *instruction);

EXPORT int qemu_plugin_version = API_VERSION;

/* A plan has one "letter address" on each line. These mark a block's last instruction... */
enum { CALL = 'c', RETURN = 'r' };
/* ...and these a function's first. TIMED's "address" is how many inferences to skip. */
enum { SETUP = 's', INVOKE = 'i', PAUSE = 'p', RESUME = 'g', ENTER = 'e', LEAVE = 'l', TIMED = 't' };

typedef struct {
  uint32_t address;
  char letter;
} mark;

/* The executions of one block at one call path, within one operator call. */
typedef struct record {
  struct block *block;
  struct path *path;
  uint32_t operator_call;
  uint64_t count, jumps;
  struct record *same_bucket, *next;
} record;

typedef struct block {
  uint32_t first, last, end, instructions;
  char entry, exit;
  record *latest;
} block;

typedef struct path {
  uint32_t id, call_site, return_address;
  struct path *parent, *first_child, *sibling;
} path;

#define BUCKETS (1u << 18)
#define DEEPEST_NESTING 64

static mark *marks;
static size_t mark_count;
static char *output_name;
static FILE *output;
static uint32_t timed, inferences;

static bool recording, paused;
static record *buckets[BUCKETS], *records, *previous_record;
static block *previous;
static path *current;
static uint32_t paths, operator_calls, open_calls[DEEPEST_NESTING], depth;

static void *zeroed(size_t size) {
  void *memory = calloc(1, size);
  if (!memory) abort();
  return memory;
}

static path *callee(path *parent, const block *call) {
  for (path *child = parent ? parent->first_child : NULL; child; child = child->sibling) {
    if (child->call_site == call->last) return child;
  }
  path *child = zeroed(sizeof *child);
  *child = (path){paths++, call->last, call->end, parent, NULL, parent ? parent->first_child : NULL};
  if (parent) {
    parent->first_child = child;
    fprintf(output, "path %u %u %u\n", child->id, parent->id, child->call_site);
  }
  return child;
}

static void start(void) {
  output = fopen(output_name, "w");
  if (!output) abort();
  memset(buckets, 0, sizeof buckets);
  records = previous_record = NULL; /* the old ones stay allocated: blocks still point at them */
  paths = operator_calls = depth = 0;
  current = callee(NULL, previous);
  recording = true;
  paused = false;
}

static void finish(void) {
  for (const record *r = records; r; r = r->next) {
    fprintf(output, "block %u %u %u %u %llu %llu\n", r->path->id, r->operator_call, r->block->first,
            r->block->instructions, (unsigned long long)r->count, (unsigned long long)r->jumps);
  }
  fprintf(output, "end\n");
  fclose(output);
  recording = false;
}

static record *record_for(block *b) {
  const uint32_t call = open_calls[depth];
  record *r = b->latest;
  if (r && r->path == current && r->operator_call == call) return r;
  record **bucket = &buckets[(b->first * 31 + current->id * 8191 + call * 131071) % BUCKETS];
  for (r = *bucket; r; r = r->same_bucket) {
    if (r->block == b && r->path == current && r->operator_call == call) return b->latest = r;
  }
  r = zeroed(sizeof *r);
  *r = (record){b, current, call, 0, 0, *bucket, records};
  return b->latest = *bucket = records = r;
}

static void follow_jump(const block *b) {
  if (previous_record) previous_record->jumps++;
  if (previous->exit == CALL) current = callee(current, previous);
  if (previous->exit != RETURN) return;
  /* An indirect jump that matches no open call is a switch or a tail call. */
  for (path *open = current; open; open = open->parent) {
    if (open->return_address != b->first) continue;
    current = open->parent;
    if (!current) finish();
    return;
  }
}

static void on_entry(char letter) {
  if (letter == SETUP) inferences = 0, recording = false;
  if (letter == INVOKE && !recording && previous->exit == CALL && inferences++ == timed) start();
  if (!recording) return;
  if (letter == PAUSE || letter == RESUME) paused = letter == PAUSE;
  if (letter == ENTER && depth < DEEPEST_NESTING - 1) open_calls[++depth] = ++operator_calls;
  if (letter == LEAVE && depth) fprintf(output, "left %u\n", open_calls[depth--]);
}

static void on_execute(unsigned cpu, void *data) {
  (void)cpu;
  block *b = data;
  if (recording && b->first != previous->end) follow_jump(b);
  if (b->entry) on_entry(b->entry);
  previous = b;
  previous_record = recording && !paused ? record_for(b) : NULL;
  if (previous_record) previous_record->count++;
}

static int by_address(const void *a, const void *b) {
  const uint32_t left = ((const mark *)a)->address, right = ((const mark *)b)->address;
  return (left > right) - (left < right);
}

/* Thumb addresses are even, so the plan sets bit 0 to tell an entry from an exit. */
static char letter_at(uint32_t address) {
  const mark wanted = {address, 0};
  const mark *found = bsearch(&wanted, marks, mark_count, sizeof *marks, by_address);
  return found ? found->letter : 0;
}

static void on_translate(uint64_t id, void *tb) {
  (void)id;
  block *b = zeroed(sizeof *b);
  b->instructions = qemu_plugin_tb_n_insns(tb);
  const void *last = qemu_plugin_tb_get_insn(tb, b->instructions - 1);
  b->first = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, 0));
  b->last = qemu_plugin_insn_vaddr(last);
  b->end = b->last + qemu_plugin_insn_size(last);
  b->entry = letter_at(b->first | 1);
  b->exit = letter_at(b->last);
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, 0, b);
}

EXPORT int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  (void)info;
  const char *plan_name = argc == 1 ? strchr(argv[0], '=') : NULL;
  FILE *plan = plan_name ? fopen(++plan_name, "r") : NULL;
  if (!plan) {
    fprintf(stderr, "microbench plugin: no plan\n");
    return 1;
  }
  output_name = zeroed(strlen(plan_name) + sizeof ".counts");
  sprintf(output_name, "%s.counts", plan_name);
  size_t room = 0;
  for (mark next; fscanf(plan, " %c %u", &next.letter, &next.address) == 2;) {
    if (mark_count == room && !(marks = realloc(marks, (room += 4096) * sizeof *marks))) abort();
    if (next.letter == TIMED) timed = next.address;
    else marks[mark_count++] = next;
  }
  fclose(plan);
  qsort(marks, mark_count, sizeof *marks, by_address);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  return 0;
}
