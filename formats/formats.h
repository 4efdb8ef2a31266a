/* All that the rest of the library sees of the importers and the exporter. Only the table of
 * loaders in graph/load.c includes this, so a build with RUNNEL_FORMATS=OFF can leave them out. */
#ifndef RN_FORMATS_FORMATS_H
#define RN_FORMATS_FORMATS_H

#include "formats/export/save.h"
#include "formats/foreign.h"
#include "formats/graphdef/graphdef.h"
#include "formats/onnx/onnx.h"
#include "formats/savedmodel/savedmodel.h"

#endif
