package benchmarks

import java.nio.file.Path

import scala.util.Using

import org.apache.parquet.column.ColumnReader
import org.apache.parquet.column.impl.ColumnReadStoreImpl
import org.apache.parquet.example.DummyRecordConverter
import org.apache.parquet.hadoop.ParquetFileReader
import org.apache.parquet.io.LocalInputFile
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName

/** Reads each column into a reused array with parquet-java's column reader, its fastest way. */
object ParquetColumn {
  private val batch = new Array[Double](Load.BatchSize * Load.Width)

  def read(path: Path): Unit = Using.resource(ParquetFileReader.open(new LocalInputFile(path))) {
    file =>
      val metadata = file.getFileMetaData
      val (schema, converter) =
        (metadata.getSchema, new DummyRecordConverter(metadata.getSchema).getRootConverter)
      for (pages <- Iterator.continually(file.readNextRowGroup()).takeWhile(_ != null)) {
        val store = new ColumnReadStoreImpl(pages, converter, schema, metadata.getCreatedBy)
        schema.getColumns.forEach { column =>
          read(store.getColumnReader(column), pages.getPageReader(column).getTotalValueCount)
        }
      }
  }

  private def read(column: ColumnReader, count: Long): Unit = {
    val kind = column.getDescriptor.getPrimitiveType.getPrimitiveTypeName
    val present = column.getDescriptor.getMaxDefinitionLevel
    var i = 0
    while (i < count) {
      if (column.getCurrentDefinitionLevel == present)
        batch(i & batch.length - 1) = kind match {
          case PrimitiveTypeName.DOUBLE => column.getDouble
          case PrimitiveTypeName.FLOAT => column.getFloat.toDouble
          case PrimitiveTypeName.INT32 => column.getInteger.toDouble
          case PrimitiveTypeName.INT64 => column.getLong.toDouble
          case _ => column.getBinary.length.toDouble
        }
      column.consume()
      i += 1
    }
  }
}
