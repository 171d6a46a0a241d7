/* vu8_lookup for ISAs whose shuffles reach only 16 bytes. Each row of the table is shuffled by the low
 * four bits, and the high four choose among the rows. It needs these words:
 *
 *   vu8_shuffle(row, index)         row[index], for an index below 16
 *   vu8_select_by_sign(x, yes, no)  by the top bit of each byte of x
 */
#pragma once

/* Among four rows, by bits 4 and 5. */
INLINE vu8 lookup_quarter(const uint8_t *rows, vu8 index, vu8 bit4, vu8 bit5) {
  const vu8 low = vu8_select_by_sign(bit4, vu8_shuffle(rows + 16, index), vu8_shuffle(rows, index));
  const vu8 high = vu8_select_by_sign(bit4, vu8_shuffle(rows + 48, index), vu8_shuffle(rows + 32, index));
  return vu8_select_by_sign(bit5, high, low);
}

INLINE vu8 vu8_lookup(const uint8_t table[256], vu8 x) {
  const vu8 index = x & 15, bit6 = x + x, bit5 = bit6 + bit6, bit4 = bit5 + bit5;
  const vu8 low = vu8_select_by_sign(bit6, lookup_quarter(table + 64, index, bit4, bit5),
                                     lookup_quarter(table, index, bit4, bit5));
  const vu8 high = vu8_select_by_sign(bit6, lookup_quarter(table + 192, index, bit4, bit5),
                                      lookup_quarter(table + 128, index, bit4, bit5));
  return vu8_select_by_sign(x, high, low);
}
