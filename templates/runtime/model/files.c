#include "runtime/model/files.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };
static const char weights_magic[8] = "ATMODEL\n", packed_magic[8] = "ATPACKS\n";

/* The entries follow the header, and then their data, each at a multiple of 64 bytes. */
struct entry {
  uint64_t step, bytes;
  struct packing packing;
};

static at_status path_in(const char *folder, const char *name, char path[PATH_MAX]) {
  if (!folder) return invalid("the folder is NULL");
  return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? AT_OK : invalid("the folder's path is too long");
}

static at_status map_checked(const char *path, const char magic[8], struct mapping *mapping) {
  TRY(map_file(path, "a model's file", mapping));
  const struct model_header *header = mapping->data;
  if (mapping->bytes < sizeof *header || memcmp(header->magic, magic, sizeof header->magic))
    return fail(AT_BAD_FILE, "%s is not a model's file, or is truncated", path);
  if (header->version > FORMAT_VERSION)
    return fail(AT_BAD_FILE, "%s has format version %u, but this library reads up to %d", path, header->version,
                FORMAT_VERSION);
  if (header->identity != program.identity)
    return fail(AT_BAD_FILE, "%s belongs to another model than this library's", path);
  if (header->file_bytes != mapping->bytes)
    return fail(AT_BAD_FILE, "%s is truncated or damaged: it has %zu bytes, expected %zu", path, mapping->bytes,
                (size_t)header->file_bytes);
  return AT_OK;
}

at_status map_weights(const char *folder, struct mapping *weights) {
  char path[PATH_MAX];
  TRY(path_in(folder, "weights.bin", path));
  TRY(map_checked(path, weights_magic, weights));
  return weights->bytes == program.weight_bytes ? AT_OK
                                                : fail(AT_BAD_FILE, "%s is damaged: it has the wrong size", path);
}

static size_t index_bytes(size_t entries) { return sizeof(struct model_header) + entries * sizeof(struct entry); }

at_status map_packed(const char *folder, struct mapping *packed, at_layer *const *layers) {
  char path[PATH_MAX];
  TRY(path_in(folder, "packed.bin", path));
  if (access(path, F_OK)) return AT_OK;
  TRY(map_checked(path, packed_magic, packed));
  const struct model_header *header = packed->data;
  const struct entry *entries = (const struct entry *)(header + 1);
  size_t end = round_up(index_bytes(header->entry_count), CACHE_LINE), i = 0;
  for (; i < header->entry_count && end <= packed->bytes; end += round_up(entries[i++].bytes, CACHE_LINE)) {
    if (entries[i].step >= program.info.step_count || !layers[entries[i].step] || entries[i].bytes > packed->bytes)
      break;
    TRY(layer_adopt_packed(layers[entries[i].step], entries[i].packing, (char *)packed->data + end, entries[i].bytes));
  }
  if (i == header->entry_count && end == packed->bytes) return AT_OK;
  return fail(AT_BAD_FILE, "%s is damaged; without it, the weights are packed at each start", path);
}

static const struct packed *packed_of(const at_layer *layer) { return layer ? layer->packed : NULL; }

static bool write_packed(FILE *file, const void *context) {
  at_layer *const *layers = context;
  struct model_header header = {.version = FORMAT_VERSION, .identity = program.identity};
  memcpy(header.magic, packed_magic, sizeof header.magic);
  for (size_t step = 0; step < program.info.step_count; step++)
    for (const struct packed *packed = packed_of(layers[step]); packed; packed = packed->next)
      header.entry_count++, header.file_bytes += round_up(packed->bytes, CACHE_LINE);
  header.file_bytes += round_up(index_bytes(header.entry_count), CACHE_LINE);

  bool written = fwrite(&header, sizeof header, 1, file);
  for (size_t step = 0; step < program.info.step_count; step++)
    for (const struct packed *packed = packed_of(layers[step]); packed; packed = packed->next)
      written &= fwrite(&(struct entry){step, packed->bytes, packed->packing}, sizeof(struct entry), 1, file);
  written &= put_padding(file, index_bytes(header.entry_count));
  for (size_t step = 0; step < program.info.step_count; step++)
    for (const struct packed *packed = packed_of(layers[step]); packed; packed = packed->next)
      written &= put_padded(file, packed->data, packed->bytes);
  return written;
}

at_status save_packed(const char *folder, at_layer *const *layers) {
  char path[PATH_MAX];
  TRY(path_in(folder, "packed.bin", path));
  return replace_file(path, write_packed, layers);
}
