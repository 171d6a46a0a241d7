/* One point of a search space. Each op reads the fields that it knows; zero leaves the choice to it. */
#pragma once

struct variant {
  const void *kernel; /* the record of a generated file, which holds the template's parameters */
  const char *json;   /* all the parameters, for people */

  const char *algorithm;
  int mr;         /* rows of a register tile, at the most */
  int kc, mc, nc; /* cache blocks: terms of the sum, tiles or lines down, panels across */
  int pack_a, pack_b;
  int fetches;       /* the next lines of an image, meanwhile */
  int stream;        /* store past the caches */
  const char *split; /* "rows", "columns" or "both" */
  int chunks;        /* tasks for each thread */
  int threads;       /* at the most */
};
