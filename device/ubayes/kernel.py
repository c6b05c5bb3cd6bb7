"""Recursive conditioning on an explicit stack, in small integers.

This one source runs as CPython, MicroPython bytecode, viper and Numba, which sets its style. It is
one function, because a call is dear in viper. Every value stays below 2 ** 30, because a larger one
would allocate on a 32-bit board. Viper checks no bounds, so every address that comes from the image
is checked here before it is used.
"""

from ubayes.layout import (
    ACCUMULATE, ARENA_AT, BIAS, CALL, CHANGED, CHECKING, CHOOSE, DONE, END, FAULT, FRACTION, FRAME_WORDS,
    FRAMES_AT, HELD, HIDDEN, IMAGE_END, KEEP, KIND, LEFT, LOOP, LOOP_WORDS, LOOPS_AT, LOOPS_MIDDLE,
    MAX_EXPONENT, MAXIMISE, MEMORY_END, OBSERVED, ONE, OUT, PAUSED, PC, POOL_AT, RIGHT, RUNNING, SAVED,
    SIZE_SHIFT, SKIP_ON_ZERO, SP, STATE, TABLES_AT, UNCOUNTED, VARIABLES_AT, WIDE, WORK, ZERO,
)  # fmt: skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ubayes.pointers import ptr8, ptr32


def intact(image: "ptr8", end: int) -> int:
    """1 if the Adler-32 of the bytes before `end` is stored there."""
    low = 1
    high = 0
    p = 0
    while p < end:
        low += image[p]
        if low >= 65521:
            low -= 65521
        high += low
        if high >= 65521:
            high -= 65521
        p += 1
    if low ^ (image[p] | image[p + 1] << 8) | high ^ (image[p + 2] | image[p + 3] << 8):
        return 0
    return 1


def execute(m: "ptr32", image: "ptr8", fuel: int) -> int:
    """Go on with the run in memory `m` for about `fuel` multiply-adds. Returns DONE, RUNNING or FAULT."""
    # Viper reaches its first locals with the shortest code, so the busiest come first.
    a = b = x = p = i = j = o = k = n = acc = top = t = v = nonzero = 0
    pc = m[PC]
    end = m[IMAGE_END]
    arena = m[ARENA_AT]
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
            if left_size | right_size | out_size > 0x3FFFF:  # the next size might wrap around
                t = (left_size >> 12) * (x & 1) | (right_size >> 12) * (x >> 1 & 1)
                if (t | (out_size >> 12) * (x >> 2)) * b > 0x1FFFF:
                    return FAULT
            di = dj = do = 0
            if x & LEFT:
                di = left_size
                left_size *= b
            if x & RIGHT:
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
            elif x and op & KIND:
                m[x - 1] = 0  # LOOKUP in Figure 8: a table whose own variable is unobserved counts as 1

        tables = (op & KIND) - 1
        left = m[0]
        right = m[1]
        if op:
            if op == ZERO:
                out_size += left
            if op == CALL:  # the cache holds m[4] of the context's instantiations, going round from m[3]
                j += m[3]
                if j >= right_size:
                    j -= right_size
                right_size = m[4]
            x = m[MEMORY_END] - arena
            t = k - n | x - m[2] - out_size
            o += arena + m[2]
            if tables < 2:
                t |= x - right - right_size
                j += arena + right
            if tables == 0:
                t |= x - left - left_size
                i += arena + left
            if t < 0:
                return FAULT
        fuel -= 1

        if tables >= 0:
            # out = the sum, or the greatest, of left * right over the summed loops.
            if op & WIDE and arena + m[2] + 2 * out_size > m[MEMORY_END]:
                return FAULT
            acc = top = last = di = dj = do = 0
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
            maximise = op & MAXIMISE
            work = 0
            n = last
            k = 0
            while True:
                if tables:
                    b = -1  # not read yet
                    if tables == 1:
                        b = m[j]
                    t = left
                    x = i
                    while b:  # reads the left table, and then the right if that is one too
                        a = ONE
                        if t:
                            t += m[TABLES_AT]
                            if t > end:
                                return FAULT
                            v = image[t]
                            p = t + 1 + (x << 2)
                            if v:  # packed: a directory of shared rows, each without its outer zeros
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
                            if (p | end - p) < 0:
                                return FAULT
                            a = image[p] | image[p + 1] << 8 | image[p + 2] << 16 | (image[p + 3] & 63) << 24
                        if b > 0:
                            break
                        b = a
                        t = right
                        x = j
                else:
                    a = m[i]
                    b = m[j]
                if a and b:
                    x = (a >> 19) + (b >> 19) - top
                    b = b & FRACTION | HIDDEN
                    a = ((a >> 10 & 511 | 512) * b + ((a & 1023) * b >> 10)) >> 1
                    if x > 0:  # align the smaller of the term and the sum with the larger
                        top += x
                        b = acc
                        acc = a
                    else:
                        x = 0 - x
                        b = a
                    if x < 29:
                        b >>= x
                        if maximise:
                            if b > acc:
                                acc = b
                        else:
                            acc += b
                            if acc >> 29:
                                acc >>= 1
                                top += 1

                p = o
                if n:
                    n -= 1
                    i += di
                    j += dj
                    if do == 0:
                        continue
                    o += do
                else:  # the innermost loop is over: turn the others like an odometer
                    n = last
                    work += n + 1
                    i -= n * di
                    j -= n * dj
                    o -= n * do
                    k = low + LOOP_WORDS
                    while k < high:
                        x = m[k]
                        if x < m[k + 1]:
                            m[k] = x + 1
                            i += m[k + 2]
                            j += m[k + 3]
                            o += m[k + 4]
                            break
                        m[k] = 0
                        i -= x * m[k + 2]
                        j -= x * m[k + 3]
                        o -= x * m[k + 4]
                        k += LOOP_WORDS
                    if k < high:
                        k = 0
                        if work > fuel:
                            k = -1
                        if p == o:  # the sum goes on
                            if k:
                                break
                            continue

                # A sum is whole: round it, and store it at p.
                if acc:
                    nonzero = 1
                    top -= BIAS - 1
                    if acc >> 28 == 0:
                        acc <<= 1
                        top -= 1
                    if top < 1:  # saturate, so that zero means impossible and nothing else does
                        top = 1
                    t = 0
                    if op & ACCUMULATE and m[p]:
                        b = (m[p] & FRACTION | HIDDEN) << 9
                        x = (m[p] >> 19) - top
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
                                if maximise == 0:
                                    acc += a
                                elif a > acc:
                                    acc = a
                        if op & WIDE:
                            acc += t >> 20
                        if acc >= (1 << 29) - 256:
                            acc >>= 1
                            top += 1
                    if top >= MAX_EXPONENT:
                        return FAULT
                    acc += 256
                    m[p] = (top - 1 << 19) + (acc >> 9)
                    if op & WIDE:
                        m[p + out_size] = (acc & 511) << 20 | t & 0xFFFFF
                    acc = top = 0
                elif op & ACCUMULATE == 0:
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
                if j - arena - right < right_size:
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
