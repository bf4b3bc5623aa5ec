#include "extremes.h"

namespace facemil {

void widen_extremes(Matrix<const float> values, const int64_t* owners, Index greatest, float* extremes) {
    const Index columns = values.columns;
    for (Index i = 0; i < values.rows; ++i) {
        const float* __restrict row = values.row(i);
        float* __restrict low = extremes + owners[i] * (columns + greatest), * __restrict high =
                                                                                 low + columns;
        for (Index j = 0; j < columns; ++j) low[j] = row[j] < low[j] ? row[j] : low[j];
        for (Index j = 0; j < greatest; ++j) high[j] = row[j] > high[j] ? row[j] : high[j];
    }
}

}  // namespace facemil
