/* A model's two files, which are mapped rather than read. docs/formats.md describes them. */
#pragma once

#include "runtime/model/steps.h"
#include "runtime/core/files.h"

struct model_header {
  char magic[8];
  uint32_t version, entry_count;
  uint64_t identity, file_bytes;
};

at_status map_weights(const char *folder, struct mapping *weights);

/* Gives each layer its packed layouts. Without that file they are packed when planning. */
at_status map_packed(const char *folder, struct mapping *packed, at_layer *const *layers);

at_status save_packed(const char *folder, at_layer *const *layers);
