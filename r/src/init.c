/* Registers the one native routine. */

#include <stdint.h>

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

SEXP savvy_oddsfit_call__ffi(SEXP command, SEXP models, SEXP data, SEXP options, SEXP arguments);

/* A long jump must not cross Rust's frames, so savvy returns it as a pointer whose lowest bit is set. */
static SEXP oddsfit_call(SEXP command, SEXP models, SEXP data, SEXP options, SEXP arguments) {
    uintptr_t tagged = (uintptr_t)savvy_oddsfit_call__ffi(command, models, data, options, arguments);
    SEXP result = (SEXP)(tagged & ~(uintptr_t)1);
    if (tagged & 1) {
        if (TYPEOF(result) == CHARSXP) Rf_errorcall(R_NilValue, "%s", CHAR(result));
        R_ContinueUnwind(result);
    }
    return result;
}

void R_init_oddsfit(DllInfo *library) {
    static const R_CallMethodDef routines[] = {{"oddsfit_call", (DL_FUNC)&oddsfit_call, 5}, {NULL, NULL, 0}};
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
