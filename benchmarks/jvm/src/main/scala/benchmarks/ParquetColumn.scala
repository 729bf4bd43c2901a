package benchmarks

import java.nio.file.Path

import scala.util.Using

import org.apache.parquet.column.impl.ColumnReadStoreImpl
import org.apache.parquet.example.DummyRecordConverter
import org.apache.parquet.hadoop.ParquetFileReader
import org.apache.parquet.io.LocalInputFile

/** Reads the one column into a reused array with parquet-java's column reader, its fastest way. */
object ParquetColumn {
  def read(path: Path): Unit = Using.resource(ParquetFileReader.open(new LocalInputFile(path))) {
    file =>
      val (metadata, batch) = (file.getFileMetaData, new Array[Float](Load.BatchSize * Load.Width))
      val (schema, converter) =
        (metadata.getSchema, new DummyRecordConverter(metadata.getSchema).getRootConverter)
      for (pages <- Iterator.continually(file.readNextRowGroup()).takeWhile(_ != null)) {
        val column = new ColumnReadStoreImpl(pages, converter, schema, metadata.getCreatedBy)
          .getColumnReader(schema.getColumns.get(0))
        for (i <- 0 until pages.getRowCount.toInt * Load.Width) {
          batch(i % batch.length) = column.getFloat
          column.consume()
        }
      }
  }
}
