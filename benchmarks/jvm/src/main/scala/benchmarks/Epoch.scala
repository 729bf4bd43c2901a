package benchmarks

import java.nio.file.{Path, Paths}

import ndbridge.{NdData, NdDataset}

/** The Scala part of `./dev bench compression`: a first epoch of each folder that is named. */
object Epoch {
  def main(arguments: Array[String]): Unit = {
    val rivals = arguments.toSeq.drop(2).map { name =>
      val folder = Paths.get(arguments(0), name)
      name -> (() => if (name.startsWith("Parquet")) parquet(folder) else shuffled(folder))
    }
    Timing.race(rivals, arguments(1).toInt)
  }

  private def shuffled(folder: Path): Unit =
    for (batch <- NdDataset.open(folder).batches(Load.BatchSize).shuffled(0))
      batch.names.forEach(name => use(batch(name)))

  // A mapped dense column is copied only when it is used.
  private def use(column: NdData): Unit = (column.kind, column.dtype) match {
    case ("dense", "float64") => column.doubles()
    case ("dense", "float32") => column.floats()
    case _ =>
  }

  private def parquet(folder: Path): Unit =
    for (file <- folder.toFile.listFiles if file.getName.startsWith("part-"))
      ParquetColumn.read(file.toPath)
}
