package ndbridge.internal.arrays

import java.util.stream.IntStream

/** Shares work among the cores, of which the caller's is one. */
object Parallel {

  /** Runs `body` for each number. It rethrows the first failure, whose message the pool loses. */
  def times(count: Int, isWorthIt: Boolean = true)(body: Int => Unit): Unit =
    if (count < 2 || !isWorthIt) (0 until count).foreach(body)
    else {
      val failures = new Array[Throwable](count)
      IntStream.range(0, count).parallel.forEach { i =>
        try body(i)
        catch { case failure: Throwable => failures(i) = failure }
      }
      failures.find(_ != null).foreach(throw _)
    }

  def map[A, B <: AnyRef](items: Vector[A], isWorthIt: Boolean)(work: A => B): Vector[B] = {
    val results = new Array[AnyRef](items.size)
    times(items.size, isWorthIt)(i => results(i) = work(items(i)))
    results.toVector.asInstanceOf[Vector[B]]
  }
}
