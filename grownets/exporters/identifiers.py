"""From a file's name to a function's name that C, C++ and GLSL all accept."""

import re
import unicodedata

_KEYWORDS = """
alignas alignof asm auto bool break case char const constexpr continue default do double else enum
extern false float for goto if inline int long main nullptr register restrict return short signed
sizeof static static_assert struct switch thread_local true typedef typeof union unsigned void
volatile while linux unix defined
and and_eq bitand bitor catch char8_t char16_t char32_t co_await co_return co_yield compl concept
const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable new
noexcept not_eq operator or or_eq private protected reinterpret_cast requires static_cast std throw
try typeid typename virtual wchar_t xor xor_eq
active attribute buffer cast centroid class coherent common discard external filter fixed flat half
highp in inout input interface invariant layout lowp mediump namespace noinline noperspective out
output packed partition patch precise precision public readonly resource sample shared smooth
subroutine superp template this uint uniform using varying writeonly atomic_uint
"""
_LIBRARY = """
abort abs alloca bcmp bcopy bzero calloc exit ffs fork fprintf fputc fputs free fscanf fwrite
gettext imaxabs index labs llabs malloc printf putc putchar puts realloc rindex scanf snprintf
sprintf sscanf double_t float_t math_errhandling signgam
clock div qsort raise rand remove rename signal system time
all any barrier clamp cross degrees determinant distance dot equal faceforward fract fwidth inverse
inversesqrt length max min mix mod normalize not radians reflect refract sign smoothstep step
texture transpose notEqual outerProduct matrixCompMult roundEven texelFetch textureLod textureSize
"""
_MATHEMATICS = """
a?(sin|cos|tan)h? atan2 c(a?(sin|cos|tan)h?|abs|arg|exp|imag|log|onj|pow|proj|real|sqrt) cbrt ceil
copysign drem erfc? exp(2|10|m1)? fabs fdim finite floor fma fmax fmin fmod fpclassify frexp
[lt]?gamma hypot ilogb [jy][01n] ldexp l{0,2}(rint|round) log(10|1p|2|b)? modf nan nearbyint
nextafter nexttoward pow remainder remquo scalb(l?n)? signbit significand sincos sqrt trunc
"""
_FAMILIES = """
isw?(alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)
is(finite|inf|nan|normal|unordered|(greater|less)(equal|greater)?) tow?(lower|upper)
mem(chr|cmp|cpy|move|set) strn?(cat|cmp|cpy|dup|len) str(r?chr|c?spn|ftime|pbrk|str) vs?n?f?printf
NAN INFINITY HUGE_VAL[FL]? (FP|M|MATH)_.* (GL|gl)(_.*)? [bidufh]?vec[234] d?mat[234](x[234])?
noise[1-4] (less|greater)Than(Equal)? dFd[xy] [iu]?(sampler|image|texture)([123]D|Cube|Buffer).*
u?int(8|16|32|64)_t size_t [0-9].*
"""
_RESERVED = re.compile(
    "|".join(
        [*(_KEYWORDS + _LIBRARY + _FAMILIES).split(), f"({'|'.join(_MATHEMATICS.split())})[fl]?"]
    )
)


# A header with one of these names could hide the C library's own.
_STANDARD_HEADERS = """
assert complex ctype errno features fenv float inttypes iso646 limits locale malloc math memory
setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string
strings tgmath threads time uchar unistd wchar wctype
"""


def ascii_name(text: str) -> str:
    """The text's ASCII letters and digits, with underscores between words. It may be empty."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", plain).strip("_")


def function_name(stem: str) -> str:
    """`stem` in ASCII letters, digits and underscores, after `model_` if it is reserved."""
    name = ascii_name(stem) or "model"
    return f"model_{name}" if _RESERVED.fullmatch(name) else name


def header_name(stem: str) -> str:
    return f"model_{stem}.h" if stem.lower() in _STANDARD_HEADERS.split() else f"{stem}.h"
