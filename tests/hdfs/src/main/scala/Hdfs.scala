import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.hdfs.MiniDFSCluster

/** Runs HDFS on loopback in the given folder, prints its URL, and stops when its input ends. */
object Hdfs {
  def main(arguments: Array[String]): Unit = {
    val cluster =
      new MiniDFSCluster.Builder(new Configuration, new java.io.File(arguments(0))).build()
    println(s"hdfs://127.0.0.1:${cluster.getNameNodePort}")
    System.in.readAllBytes()
    Runtime.getRuntime.halt(0)
  }
}
