package peer

import java.io.File
import java.nio.file.{Files, Paths}

import ndbridge.NdDataset
import ndbridge.tensorflow.BatchTensors

/** Prints resident memory, open files and heap in use, before and after 10,000 batches of tensors. */
object LongRun {
  def main(arguments: Array[String]): Unit = {
    val batches = NdDataset.open(arguments(0)).batches(64).shuffled(1).window(1000)
    val steps = Iterator.range(0, 120).flatMap(epoch => batches.epoch(epoch.toLong).iterator())
    val readings = steps.zipWithIndex.flatMap { case (batch, step) =>
      val tensors = new BatchTensors(batch)
      Seq("dense", "text").foreach(tensors.dense(_: String))
      tensors.sparse("sparse")
      tensors.close()
      if (step == 1000 || step == 11000) Some(usage()) else None
    }
    println(readings.mkString("[", ",", "]"))
  }

  private def usage(): String = {
    System.gc()
    val status = Files.readString(Paths.get("/proc/self/status"))
    val resident = """RssAnon:\s+(\d+)""".r.findFirstMatchIn(status).get.group(1).toLong << 10
    val heap = Runtime.getRuntime.totalMemory - Runtime.getRuntime.freeMemory
    s"[$resident,${new File("/proc/self/fd").list.length},$heap]"
  }
}
