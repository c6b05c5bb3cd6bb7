"""Recursive conditioning on an explicit stack, in small integers.

This one source runs as CPython, MicroPython bytecode, viper and Numba, which sets its style. It is
one function, because a call is dear in viper. Every value stays below 2 ** 30, because a larger one
would allocate on a 32-bit board. Viper checks no bounds, so every address that comes from the image
is checked here before it is used.
"""

from ubayes.layout import (
    ACCUMULATE, ARENA_AT, BIAS, CALL, CHANGED, CHECKING, CHOOSE, DONE, END, FAULT, FRACTION, FRAME_WORDS,
    FRAMES_AT, HELD, HIDDEN, IMAGE_END, KEEP, KIND, LEFT, LOOP, LOOP_WORDS, LOOPS_AT, LOOPS_MIDDLE,
    MAXIMISE, MEMORY_END, OBSERVED, OUT, PAUSED, PC, POOL_AT, RIGHT, RUNNING, SAVED,
    SIZE_SHIFT, SKIP_ON_ZERO, SP, STATE, TABLES_AT, UNCOUNTED, VARIABLES_AT, WIDE, WORK, ZERO,
)  # fmt: skip
from ubayes.views import misalignment, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ubayes.pointers import ptr8, ptr32


def damaged(image: "ptr8", end: int) -> int:
    """0 if the Adler-32 of the bytes before `end` is stored there."""
    low = 1
    high = p = 0
    while p < end:
        low = (low + image[p]) % 65521
        high = (high + low) % 65521
        p += 1
    return low ^ (image[p] | image[p + 1] << 8) | high ^ (image[p + 2] | image[p + 3] << 8)


def execute(m: "ptr32", image: "ptr8", fuel: int) -> int:
    """Go on with the run in memory `m` for about `fuel` multiply-adds. Returns DONE, RUNNING or FAULT."""
    # Viper reaches its first locals with the shortest code, so the busiest come first.
    a = b = x = p = i = j = o = k = n = acc = top = t = v = nonzero = 0
    m = words(m)
    pc = m[PC]
    end = m[IMAGE_END]
    arena = m[ARENA_AT]
    # A table is read by bytes if its address has one of these bits: if it is packed, or not aligned.
    bytewise = 3
    if misalignment(image) | m[TABLES_AT] & 3:
        bytewise = -1
    while fuel > 0:
        # Decode the operands, and find where the instantiated variables point in each: i, j and o.
        # Every other variable becomes a loop. Summed ones go below the middle, and so run innermost.
        if pc > end:
            return FAULT
        op = image[pc]
        p = pc + 2
        after = pc + image[pc + 1]
        if (after - p | end - after) < 0:
            return FAULT
        low = high = m[LOOPS_MIDDLE]
        i = j = o = k = v = seen = 0
        left_size = right_size = out_size = 1
        n = 3
        if op == CALL:
            n = 5
        while p < after:
            x = image[p]
            p += 1
            if x > 127:
                x += (image[p] << 7) - 128
                p += 1
                if x > 16383:
                    x += (image[p] << 14 | (image[p + 1] & 63) << 22) - 16384
                    p += 2
            if k < n:
                m[k] = x
                k += 1
                continue
            v = m[VARIABLES_AT] + (x >> 3)
            if v >= arena:
                return FAULT
            a = m[v]
            seen |= a
            b = a >> SIZE_SHIFT
            x &= 7
            if (left_size | right_size | out_size) >> 16:  # the next size might wrap around
                t = (left_size >> 12) * (x & 1) | (right_size >> 12) * (x >> 1 & 1)
                if (t | (out_size >> 12) * (x >> 2)) * b >> 16:
                    return FAULT
            di = dj = do = 0
            if x & LEFT and m[0]:  # the operand 0 is the constant 1, whatever the variables
                di = left_size
                left_size *= b
            if x & RIGHT and m[1]:
                dj = right_size
                right_size *= b
            if x & OUT:
                do = out_size
                out_size *= b
            if a & (OBSERVED | HELD):
                a &= STATE
                i += a * di
                j += a * dj
                o += a * do
            elif x > RIGHT:
                if do:
                    t = high
                    high += LOOP_WORDS
                else:
                    t = low = low - LOOP_WORDS
                if (low - LOOPS_AT | m[FRAMES_AT] - high) < 0:
                    return FAULT
                if m[PAUSED] == 0:
                    m[t] = 0
                m[t + 1] = b - 1
                m[t + 2] = di
                m[t + 3] = dj
                m[t + 4] = do
            elif x and op & KIND:  # LOOKUP in Figure 8: a table counts as 1 if its own variable is free
                m[x - 1] = 0

        tables = (op & KIND) - 1
        left = m[0]
        right = m[1]
        lefts = rights = m
        slow = 0
        if op:
            if op == ZERO:
                out_size += left
            if op == CALL:  # the cache holds m[4] of the context's instantiations, going round from m[3]
                j += m[3]
                if j >= right_size:
                    j -= right_size
                right_size = m[4]
            a = b = m[MEMORY_END]  # where the left and right operands must end
            o += arena + m[2]
            t = a - arena - m[2] - out_size
            if op & WIDE and op & KIND:
                t -= out_size
            t |= k - n
            if tables > 0:
                left += m[TABLES_AT]
                slow = left
                a = end >> 2
                if tables == 2:
                    right += m[TABLES_AT]
                    slow |= right
                    b = a
                slow &= bytewise
                if slow:
                    left_size = 1
                else:
                    lefts = words(image)
                    i += left >> 2
                t |= a - (left >> 2) - left_size
            elif tables == 0:
                left += arena
                i += left
                t |= a - left - left_size
            if tables < 2:
                right += arena
                j += right
                t |= b - right - right_size
            elif slow:
                t |= end - right
            else:
                rights = lefts
                j += right >> 2
                t |= b - (right >> 2) - right_size
            if t < 0:
                return FAULT
        fuel -= 1

        if tables >= 0:
            # out = the sum, or the greatest, of left * right over the summed loops.
            acc = top = last = di = dj = do = work = k = 0
            nonzero = m[CHECKING]
            if m[PAUSED]:
                m[PAUSED] = 0
                i = m[SAVED]
                j = m[SAVED + 1]
                o = m[SAVED + 2]
                acc = m[SAVED + 3]
                top = m[SAVED + 4]
                nonzero = m[SAVED + 5]
            if low < high:
                last = m[low + 1]
                di = m[low + 2]
                dj = m[low + 3]
                do = m[low + 4]
            low += LOOP_WORDS
            maximise = op & MAXIMISE
            accumulate = op & ACCUMULATE
            n = last
            first_i = i
            first_j = j
            first_o = o
            while True:
                if slow:
                    b = seen = tables
                    if tables == 1:
                        b = m[j]
                    t = left
                    x = i
                    while b:  # reads the left table, and then the right if that is one too
                        if t - m[TABLES_AT] & 3:  # a directory of shared rows, each without its outer zeros
                            v = image[t]
                            a = image[t + 1] + 1
                            p = x // a
                            x -= p * a
                            p = t - (p + 1) * (v & 3)
                            if p < 0:
                                return FAULT
                            a = image[p]
                            if v & 2:
                                a |= image[p + 1] << 8
                            p = t + 3 + a * image[t + 2]
                            if p > end:
                                return FAULT
                            x -= image[p]
                            if (x | image[p + 1] - x) < 0:
                                a = 0
                                break
                            p += 2 + x * (v >> 2)
                            if v < 16 and p < end:
                                a = image[p]
                                if v & 8:
                                    a |= image[p + 1] << 8
                                p = m[POOL_AT] + (a << 2)
                        else:
                            p = t + (x << 2)
                        if p > end:
                            return FAULT
                        a = image[p] | image[p + 1] << 8 | image[p + 2] << 16 | image[p + 3] << 24
                        seen -= 1
                        if not seen:
                            break
                        b = a
                        t = right
                        x = j
                else:
                    a = lefts[i]
                    b = rights[j]
                if a and b:
                    x = (a >> 19) + (b >> 19)
                    b = b & FRACTION | HIDDEN
                    a = ((a >> 10 & 511 | 512) * b + ((a & 1023) * b >> 10)) >> 1
                    if acc:
                        x -= top
                        if x > 0:  # align the smaller of the term and the sum with the larger
                            top += x
                            b = acc
                            acc = a
                            a = b
                        else:
                            x = 0 - x
                        if x < 29:
                            a >>= x
                            if not maximise:
                                acc += a
                                if acc >> 29:
                                    acc >>= 1
                                    top += 1
                            elif a > acc:
                                acc = a
                    else:
                        acc = a
                        top = x

                if n:
                    n -= 1
                    i += di
                    j += dj
                    if not do:
                        continue
                    p = o
                    o += do
                else:  # the innermost loop is over: turn the others like an odometer
                    n = last
                    work += n + 1
                    k = low
                    while k < high:
                        x = m[k]
                        if x - m[k + 1]:
                            m[k] = x + 1
                            x = 1
                        else:
                            m[k] = 0
                            x = 0 - x
                        first_i += m[k + 2] * x
                        first_j += m[k + 3] * x
                        first_o += m[k + 4] * x
                        if x > 0:
                            k = fuel - work >> 29  # 0 to go on, and -1 to pause
                            break
                        k += LOOP_WORDS
                    i = first_i
                    j = first_j
                    p = o
                    o = first_o
                    if not (do or p - o) and k <= 0:  # the sum goes on
                        if k:
                            break
                        continue

                # A sum is whole: round it, and store it at p.
                if acc:
                    nonzero = 1
                    if not acc >> 28:
                        acc <<= 1
                        top -= 1
                    top -= BIAS
                    if top >> 11:  # saturate, so that zero means impossible and nothing else does
                        top = 0
                    if accumulate:
                        t = 0
                        if m[p]:
                            b = (m[p] & FRACTION | HIDDEN) << 9
                            x = (m[p] >> 19) - 1 - top
                            if op & WIDE:  # a second word carries 29 more bits, so long sums lose no mass
                                t = m[p + out_size]
                                b += (t >> 20) - 256
                                t &= 0xFFFFF
                            if x > 0:
                                top += x
                                a = acc
                                acc = b
                            else:
                                x = 0 - x
                                a = b
                            if x < 49:
                                if x < 20:
                                    t += (a & (1 << x) - 1) << 20 - x
                                else:
                                    t += a >> x - 20 & 0xFFFFF
                                if x < 29:
                                    a >>= x
                                    if not maximise:
                                        acc += a
                                    elif a > acc:
                                        acc = a
                            acc += t >> 20
                            if acc + 256 >> 29:
                                acc >>= 1
                                top = top + 1 & 2047
                        if op & WIDE:
                            m[p + out_size] = (acc + 256 & 511) << 20 | t & 0xFFFFF
                    m[p] = (acc + 256 >> 9) + (top << 19)
                    acc = 0
                elif not accumulate:
                    m[p] = 0
                if k:
                    break

            fuel -= work
            if op & UNCOUNTED == 0:
                work += m[WORK]
                m[WORK] = work & 0xFFFFFF
                m[WORK + 1] += work >> 24
            if k < 0:
                m[PAUSED] = 1
                m[SAVED] = i
                m[SAVED + 1] = j
                m[SAVED + 2] = o
                m[SAVED + 3] = acc
                m[SAVED + 4] = top
                m[SAVED + 5] = nonzero
                break
            pc = after
            if nonzero or op & SKIP_ON_ZERO == 0:
                continue
            op = END  # all that is left of this turn would be multiplied by zero

        # Control. A frame holds where to go when it ends, where its next turn starts, and two addresses.
        p = pc
        pc = after
        k = m[SP]
        if op == END:
            k -= FRAME_WORDS
            if k < m[FRAMES_AT]:
                return DONE
            pc = m[k + 1]
            v = m[k + 2]
            if pc == 0:
                m[v] = m[m[k + 3]] + 1  # a cache holds its values plus one, and 0 for nil
            elif (m[v] & STATE) + 1 < m[v] >> SIZE_SHIFT:
                m[v] += 1
                continue
            else:
                m[v] &= ~HELD
            pc = m[k]
            m[SP] = k
        elif op == LOOP or op == CALL:
            if k + FRAME_WORDS > m[VARIABLES_AT]:
                return FAULT
            m[k + 1] = m[k + 2] = 0
            m[k + 3] = o
            if op == LOOP:
                m[k] = pc + left
                if seen and seen & (OBSERVED | HELD) == 0:  # evidence leaves a loop one turn
                    m[v] = m[v] & ~STATE | HELD
                    m[k + 1] = pc
                    m[k + 2] = v
            else:
                if j - right < right_size:
                    if m[j]:
                        m[o] = m[j] - 1
                        continue
                    m[k + 2] = j
                m[k] = pc
                pc += left
            m[SP] = k + FRAME_WORDS
        elif op == ZERO:
            x = m[PAUSED]
            while x <= left and fuel >= 0:
                m[o + x] = 0
                x += 1
                fuel -= 1
            m[PAUSED] = 0
            if x <= left:
                m[PAUSED] = x
                pc = p
        elif op == CHOOSE:
            if right_size != m[v] >> SIZE_SHIFT:
                return FAULT
            if seen & (OBSERVED | HELD) == 0:
                x = 0
                for k in range(right_size):
                    if m[j + k] > m[j + x]:
                        x = k
                m[v] = m[v] & ~STATE | HELD | x
            m[o] = m[v] & STATE
        elif op == KEEP:
            if m[j] == 0 or seen & CHANGED:
                m[j] = 1
                m[o] = 0
            else:
                pc += left
        else:
            for v in range(m[VARIABLES_AT], arena):
                m[v] &= ~(left & (HELD | CHANGED))
    m[PC] = pc
    return RUNNING
