/* A layer in a file, which is mapped rather than read. docs/formats.md describes the format. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/layer.h"

enum { FORMAT_VERSION = 1 };
static const char magic[8] = "ATLAYER\n";

struct header {
  char magic[8];
  uint32_t version, packed_count;
  uint64_t checksum; /* of the rest of the header, and the entries after it */
  uint64_t file_bytes;
  struct layer_options options;
  char activation[32];
  float parameters[2];
};

/* The bias, the weights and each entry's data follow the entries, each at a multiple of 64 bytes. */
struct entry {
  struct packing packing;
  uint64_t bytes;
};

_Static_assert(sizeof(struct header) == 256 && sizeof(struct entry) == 24, "a change needs a new format version");

static size_t index_bytes(const struct header *header) {
  return sizeof *header + header->packed_count * sizeof(struct entry);
}

static uint64_t checksum_of(const struct header *header) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
  for (size_t i = offsetof(struct header, file_bytes); i < index_bytes(header); i++)
    hash = (hash ^ ((const unsigned char *)header)[i]) * UINT64_C(0x100000001b3);
  return hash;
}

static size_t padded(size_t bytes) { return round_up(bytes, CACHE_LINE); }

static size_t bytes_before_packed(const struct header *header) {
  return padded(index_bytes(header)) + padded(layer_bias_bytes(&header->options)) + padded(layer_weight_bytes(&header->options));
}

/* Leaves errno for the caller to read. */
static at_status system_failure(const char *verb, const char *path) {
  const int cause = errno;
  fail(AT_SYSTEM_ERROR, "cannot %s %s: %s", verb, path, strerror(cause));
  errno = cause;
  return AT_SYSTEM_ERROR;
}

static bool put(FILE *file, const void *data, size_t bytes) {
  static const char zeros[CACHE_LINE];
  const size_t gap = padded(bytes) - bytes;
  return fwrite(data, 1, bytes, file) == bytes && fwrite(zeros, 1, gap, file) == gap;
}

static bool write_layer(FILE *file, const at_layer *layer) {
  const struct packed *const all = layer->packed; /* the list only ever grows at its head */
  uint32_t count = 0;
  for (const struct packed *packed = all; packed; packed = packed->next) count++;
  struct header *header = calloc(1, sizeof *header + count * sizeof(struct entry));
  if (!header) return false;
  *header = (struct header){.version = FORMAT_VERSION, .packed_count = count, .options = layer->options};
  memcpy(header->magic, magic, sizeof magic);
  memcpy(header->activation, layer->activation.name, sizeof header->activation);
  memcpy(header->parameters, layer->activation.parameters, sizeof header->parameters);
  header->file_bytes = bytes_before_packed(header);
  struct entry *entry = (struct entry *)(header + 1);
  for (const struct packed *packed = all; packed; packed = packed->next) {
    *entry++ = (struct entry){packed->packing, packed->bytes};
    header->file_bytes += padded(packed->bytes);
  }
  header->checksum = checksum_of(header);

  bool written = put(file, header, index_bytes(header)) && put(file, layer->bias, layer_bias_bytes(&layer->options)) &&
                 put(file, layer->weight, layer_weight_bytes(&layer->options));
  for (const struct packed *packed = all; written && packed; packed = packed->next)
    written = put(file, packed->data, packed->bytes);
  free(header);
  return written;
}

/* Through a new file, so that a failure loses nothing and a process that has the old one mapped lives on. */
at_status at_layer_save(const at_layer *layer, const char *path) {
  static atomic_uint saves;
  if (!layer || !path) return invalid("the %s is NULL", layer ? "path" : "layer");
  char *draft;
  if (asprintf(&draft, "%s.%d-%u.tmp", path, (int)getpid(), saves++) < 0) return out_of_memory(strlen(path));
  FILE *file = fopen(draft, "wbe");
  const bool written = file && write_layer(file, layer), closed = file && !fclose(file);
  const at_status status = written && closed && !rename(draft, path) ? AT_OK : system_failure("write", path);
  const int cause = errno;
  if (status != AT_OK) unlink(draft);
  free(draft);
  errno = cause;
  return status;
}

static at_status check_file(const struct header *header, size_t bytes, const char *path) {
  if (bytes < sizeof magic || memcmp(header->magic, magic, sizeof magic))
    return fail(AT_BAD_FILE, "%s is not a saved layer", path);
  if (bytes >= offsetof(struct header, checksum) && header->version > FORMAT_VERSION)
    return fail(AT_BAD_FILE, "%s has format version %u, but this library reads up to %d; tune with a newer autotune",
                path, header->version, FORMAT_VERSION);
  if (bytes < sizeof *header || bytes < index_bytes(header))
    return fail(AT_BAD_FILE, "%s is truncated: it ends within its header, after %zu bytes", path, bytes);
  if (!header->version || header->checksum != checksum_of(header) || layer_options_check(&header->options) != AT_OK ||
      header->activation[sizeof header->activation - 1])
    return fail(AT_BAD_FILE, "%s is damaged: its header does not check out", path);
  if (bytes < header->file_bytes)
    return fail(AT_BAD_FILE, "%s is truncated: it has %zu of its %zu bytes", path, bytes, (size_t)header->file_bytes);

  size_t end = bytes_before_packed(header);
  const struct entry *entries = (const struct entry *)(header + 1);
  for (size_t i = 0; i < header->packed_count && end <= bytes; i++) end += padded(min_size(entries[i].bytes, bytes));
  return end == bytes ? AT_OK : fail(AT_BAD_FILE, "%s is damaged: its parts do not add up to its size", path);
}

static at_status adopt_mapping(at_layer *layer, const char *path) {
  const struct header *header = layer->mapping;
  TRY(check_file(header, layer->mapped_bytes, path));
  layer->options = header->options;
  const at_activation activation = {*header->activation ? header->activation : NULL,
                                    {header->parameters[0], header->parameters[1]}};
  TRY(activation_resolve(&layer->activation, &activation));
  layer->bias = (float *)((char *)layer->mapping + padded(index_bytes(header)));
  layer->weight = layer->bias + padded(layer_bias_bytes(&layer->options)) / sizeof(float);
  char *data = (char *)layer->mapping + bytes_before_packed(header);
  const struct entry *entries = (const struct entry *)(header + 1);
  for (size_t i = 0; i < header->packed_count; data += padded(entries[i++].bytes)) {
    struct packed *packed = malloc(sizeof *packed);
    if (!packed) return out_of_memory(sizeof *packed);
    *packed = (struct packed){entries[i].packing, entries[i].bytes, data, true, layer->packed};
    layer->packed = packed;
  }
  return AT_OK;
}

static at_status load(at_layer *layer, const void *path) {
  if (!path) return invalid("the path is NULL");
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return system_failure("open", path);
  struct stat facts;
  const bool plausible = !fstat(file, &facts) && S_ISREG(facts.st_mode) && facts.st_size > 0;
  void *mapping = plausible ? mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
  close(file);
  if (!plausible) return fail(AT_BAD_FILE, "%s is not a saved layer: it is empty, or no file", (const char *)path);
  if (mapping == MAP_FAILED) return system_failure("map", path);
  layer->mapping = mapping;
  layer->mapped_bytes = facts.st_size;
  return adopt_mapping(layer, path);
}

at_status at_layer_load(const char *path, at_layer **layer) { return layer_new(load, path, layer); }
